"""Tensor networks, as the indices of each tensor and of the result, and the size of each index."""

import itertools
import random
from dataclasses import dataclass


@dataclass(frozen=True)
class Network:
    inputs: list[list[int]]
    output: list[int]
    sizes: dict[int, int]

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [tuple(self.sizes[index] for index in indices) for indices in self.inputs]

    @property
    def equation(self) -> str:
        """In a script that has letters enough."""

        def word(indices: list[int]) -> str:
            return "".join(chr(0x4E00 + index) for index in indices)

        return ",".join(map(word, self.inputs)) + "->" + word(self.output)


def written(equation: str, **sizes: int) -> Network:
    inputs, output = equation.split("->")
    terms = [list(map(ord, term)) for term in inputs.split(",")]
    return Network(terms, list(map(ord, output)), {ord(index): size for index, size in sizes.items()})


def mps_step(bond: int, site: int = 2, operator: int = 5) -> Network:
    """DMRG's effective Hamiltonian on two sites."""
    sizes = dict.fromkeys("aAbB", bond) | dict.fromkeys("sStT", site) | dict.fromkeys("wxy", operator)
    return written("awA,astb,wxsS,xytT,byB->ASTB", **sizes)


def coupled_cluster(occupied: int, virtual: int) -> Network:
    """The ring term of the doubles' equations that is quadratic in the amplitudes."""
    return written(
        "ikac,klcd,ljdb->ijab", **dict.fromkeys("ijkl", occupied), **dict.fromkeys("abcd", virtual)
    )


def grid_edges(rows: int, columns: int) -> list[tuple[int, int]]:
    across = [(site, site + 1) for site in range(rows * columns) if (site + 1) % columns]
    return across + [(site, site + columns) for site in range((rows - 1) * columns)]


def lattice(rows: int, columns: int, bond: int) -> Network:
    """A partition function, or the norm of a PEPS."""
    edges = grid_edges(rows, columns)
    inputs = [[index for index, edge in enumerate(edges) if site in edge] for site in range(rows * columns)]
    return Network(inputs, [], dict.fromkeys(range(len(edges)), bond))


def random_circuit(rows: int, columns: int, depth: int, open_qubits: int, seed: int = 0) -> Network:
    """Amplitudes of a grid of qubits, after layers of gates on randomly paired neighbours."""
    draw, fresh = random.Random(seed), itertools.count()
    wires = [next(fresh) for _ in range(rows * columns)]
    inputs = [[wire] for wire in wires]
    for _ in range(depth):
        edges = grid_edges(rows, columns)
        busy: set[int] = set()
        for a, b in draw.sample(edges, len(edges)):
            if not busy & {a, b}:
                busy |= {a, b}
                before = [wires[a], wires[b]]
                wires[a], wires[b] = next(fresh), next(fresh)
                inputs.append([wires[a], wires[b], *before])
    inputs += [[wire] for wire in wires[open_qubits:]]
    return Network(inputs, wires[:open_qubits], dict.fromkeys(range(next(fresh)), 2))
