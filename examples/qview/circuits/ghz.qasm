// Five qubits that are all 0 and all 1. The first angle sets the balance, and the last the phase.
OPENQASM 2.0;
include "qelib1.inc";
qreg q[5];
creg c[5];
ry(pi/2) q[0];
cx q[0], q[1];
cx q[1], q[2];
cx q[2], q[3];
cx q[3], q[4];
p(0) q[4];
measure q -> c;
