% Solves Poisson's equation by conjugate gradients: sparse matrices and long vectors.
n = 800;
line = spdiags(repmat([-1 2 -1], n, 1), -1:1, n, n);
A = kron(line, speye(n)) + kron(speye(n), line);
[x, stopped] = pcg(A, ones(n * n, 1), 1e-12, 60);
X = reshape(x, n, n);
disp(sum(sum(cumsum(X', 2) .* X)));
