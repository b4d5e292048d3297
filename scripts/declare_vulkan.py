"""Rewrites the declarations of Vulkan's ABI, with just the names that the library's sources use.

Usage: python scripts/declare_vulkan.py $CONDA_PREFIX/share/vulkan/registry/vk.xml
"""

import re
import subprocess
import sys
from itertools import groupby
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / "src/runtime/vulkan"
NOTICE = "#pragma once\n\n// Written by scripts/declare_vulkan.py.\n\n"


def for_vulkan(elements: list[Element]) -> list[Element]:
    return [element for element in elements if "vulkan" in element.get("api", "vulkan").split(",")]


def words_of(element: Element) -> str:
    """A member's or a parameter's C declaration."""
    parts = [("" if child.tag == "comment" else child.text or "") + (child.tail or "") for child in element]
    return " ".join(((element.text or "") + " ".join(parts)).replace("struct ", "").split())


def table(name: str, rows: list[str]) -> str:
    lines = [" "]
    for row in rows:
        if len(lines[-1]) + len(row) > 107:
            lines.append(" ")
        lines[-1] += " " + row
    return f"// clang-format off\n#define {name} \\\n" + " \\\n".join(lines) + "\n// clang-format on\n\n"


class Declarations:
    def __init__(self, registry: Element) -> None:
        types = for_vulkan(registry.findall("types/type"))
        self.types = {each.get("name") or each.findtext(".//name"): each for each in types}
        self.commands = {
            each.findtext("proto/name"): each for each in for_vulkan(registry.findall("commands/command"))
        }
        self.values: dict[str, str] = {}
        for parent in [*registry.findall("enums"), *registry.findall("feature"), *registry.iter("extension")]:
            for enum in parent.iter("enum"):
                self.note_value(enum, parent.get("number", "0"))
        self.seen: set[str] = set()
        self.constants: list[str] = []
        self.handles: list[str] = []
        self.aliases: list[str] = []
        self.structures: list[str] = []
        self.members: list[str] = []
        self.functions: dict[str, list[str]] = {"GLOBAL": [], "INSTANCE": [], "DEVICE": []}

    def note_value(self, enum: Element, extension: str) -> None:
        name = enum.attrib["name"]
        if "offset" in enum.attrib:
            block = int(enum.get("extnumber", extension)) - 1
            self.values[name] = enum.get("dir", "") + str(10**9 + 1000 * block + int(enum.attrib["offset"]))
        elif "bitpos" in enum.attrib:
            self.values[name] = hex(1 << int(enum.attrib["bitpos"])) + "U"
        elif "value" in enum.attrib:
            self.values[name] = enum.attrib["value"]

    def need_all(self, source: str) -> None:
        for name in re.findall(r"\b(?:Vk|VK_|vk[A-Z]|PFN_vk)\w+", source):
            if name not in self.seen:
                self.seen.add(name)
                self.declare(name)

    def declare(self, name: str) -> None:
        if name in self.values:
            self.constants.append(f"X({name}, {self.values[name]})")
        elif name.startswith("PFN_") and name[4:] in self.commands:
            self.need_all(name[4:])
        elif name in self.commands:
            self.declare_function(name, self.commands[name])
        elif name in self.types:
            self.declare_type(name, self.types[name])

    def signature(self, function: Element) -> str:
        parameters = [words_of(each) for each in for_vulkan(function.findall("param"))]
        result = re.sub(r"\w+$", "", words_of(function.findall("proto")[0]))
        signature = result + "(" + ", ".join(re.sub(r"\s*\w+$", "", each) for each in parameters) + ")"
        self.need_all(signature)
        return signature

    def declare_function(self, name: str, command: Element) -> None:
        self.structures.append(f"using PFN_{name} = {self.signature(command).replace('(', '(*)(')};")
        first = command.findtext("param/type")
        if name == "vkGetDeviceProcAddr" or first in ("VkInstance", "VkPhysicalDevice"):
            self.functions["INSTANCE"].append(f"X({name})")
        else:
            level = "DEVICE" if first in ("VkDevice", "VkQueue", "VkCommandBuffer") else "GLOBAL"
            self.functions[level].append(f"X({name})")

    def declare_type(self, name: str, element: Element) -> None:
        category = element.get("category")
        if category == "handle":
            self.handles.append(name)
        elif category == "funcpointer":
            self.structures.append(f"using {name} = {self.signature(element).replace('(', '(*)(')};")
        elif category != "struct":
            is_wide = element.findtext("type") in ("uint64_t", "VkFlags64")
            integer = "int32_t" if name == "VkResult" else "uint64_t" if is_wide else "uint32_t"
            self.aliases.append(f"using {name} = {integer};")
        elif name in ("VkAllocationCallbacks", "VkImageMemoryBarrier"):
            self.aliases.append(f"struct {name};")
        else:
            self.declare_structure(name, for_vulkan(element.findall("member")))

    def declare_structure(self, name: str, members: list[Element]) -> None:
        fields = []
        for member in members:
            kind, field = re.split(rf" (?={member.findtext('name')}\b)", words_of(member))
            field += f" = {member.get('values')}" if member.get("values") else ""
            self.need_all(f"{kind} {field}")
            fields.append((kind, field))
        lines = []
        for kind, group in groupby(fields, lambda pair: pair[0]):
            names = [field for _, field in group]
            lines += [f"{kind} {each};" for each in (names if "*" in kind else [", ".join(names)])]
        self.structures.append(f"struct {name} {{\n" + "\n".join(lines) + "\n};")
        self.members += [f"S({name})", *(f"M({member.findtext('name')})" for member in members), "E()"]


def in_namespace(lines: list[str]) -> str:
    return "\nnamespace raddle::runtime::vulkan {\n\n" + "\n".join(lines) + "\n\n}\n"


def main() -> None:
    outputs = [FOLDER / "abi_numbers.h", FOLDER / "abi.h", ROOT / "tests/runtime/vulkan_abi_members.h"]
    found = Declarations(ElementTree.parse(sys.argv[1]).getroot())
    for path in sorted({*FOLDER.iterdir(), *ROOT.glob("src/interop/vulkan_*")} - set(outputs)):
        found.need_all(re.sub(r'"[^"\n]*"|//.*', "", path.read_text()))

    numbers = "#include <cstdint>\n\n" + table("RADDLE_VULKAN_NUMBERS(X)", sorted(found.constants))
    numbers += "".join(f"struct {name}_T;\n" for name in sorted(found.handles))
    numbers += in_namespace(
        [
            "#define RADDLE_VULKAN_DECLARE(name, value) inline constexpr auto name = value;",
            "RADDLE_VULKAN_NUMBERS(RADDLE_VULKAN_DECLARE)\n#undef RADDLE_VULKAN_DECLARE\n",
            *(f"using {name} = {name}_T*;" for name in sorted(found.handles)),
            *sorted(found.aliases),
        ]
    )
    abi = '#include <cstddef>\n\n#include "runtime/vulkan/abi_numbers.h"\n\n'
    for level, rows in found.functions.items():
        abi += table(f"RADDLE_VULKAN_{level}_FUNCTIONS(X)", sorted(rows))
    abi += in_namespace(found.structures)
    members = table("RADDLE_VULKAN_MEMBERS(S, M, E)", found.members)
    for path, contents in zip(outputs, [numbers, abi, members], strict=True):
        path.write_text(NOTICE + contents)
    subprocess.run(["clang-format-14", "-i", *map(str, outputs)], check=True)


if __name__ == "__main__":
    main()
