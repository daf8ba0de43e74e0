# Conjugacy classes and a character table of permutation groups.
Print(Length(ConjugacyClasses(WreathProduct(SymmetricGroup(4), SymmetricGroup(3)))), "\n");
Print(Length(Irr(MathieuGroup(11))), "\n");
QUIT;
