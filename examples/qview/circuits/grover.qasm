// Grover's search for 10110 among 32 values.
OPENQASM 2.0;
include "qelib1.inc";
gate negate_ones a, b, c, d, e { h e; c4x a, b, c, d, e; h e; }
gate mark a, b, c, d, e { x a; x d; negate_ones a, b, c, d, e; x a; x d; }
gate reflect a, b, c, d, e {
  h a; h b; h c; h d; h e;
  x a; x b; x c; x d; x e;
  negate_ones a, b, c, d, e;
  x a; x b; x c; x d; x e;
  h a; h b; h c; h d; h e;
}
qreg q[5];
creg c[5];
ry(pi/2) q;
mark q[0], q[1], q[2], q[3], q[4];
reflect q[0], q[1], q[2], q[3], q[4];
mark q[0], q[1], q[2], q[3], q[4];
reflect q[0], q[1], q[2], q[3], q[4];
mark q[0], q[1], q[2], q[3], q[4];
reflect q[0], q[1], q[2], q[3], q[4];
mark q[0], q[1], q[2], q[3], q[4];
reflect q[0], q[1], q[2], q[3], q[4];
measure q -> c;
