% A ring in which every element is its own cube is commutative.
cnf(zero, axiom, add(zero, X) = X).
cnf(negation, axiom, add(minus(X), X) = zero).
cnf(sum_commutes, axiom, add(X, Y) = add(Y, X)).
cnf(sum_associates, axiom, add(add(X, Y), Z) = add(X, add(Y, Z))).
cnf(product_associates, axiom, times(times(X, Y), Z) = times(X, times(Y, Z))).
cnf(distributes_left, axiom, times(X, add(Y, Z)) = add(times(X, Y), times(X, Z))).
cnf(distributes_right, axiom, times(add(X, Y), Z) = add(times(X, Z), times(Y, Z))).
cnf(cube, axiom, times(X, times(X, X)) = X).
cnf(goal, negated_conjecture, times(a, b) != times(b, a)).
