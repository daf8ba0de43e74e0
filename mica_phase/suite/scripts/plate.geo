// A plate with a hole, to be meshed with tetrahedra.
SetFactory("OpenCASCADE");
Box(1) = {0, 0, 0, 4, 3, 1};
Cylinder(2) = {2, 1.5, 0, 0, 0, 1, 0.7};
BooleanDifference{ Volume{1}; Delete; }{ Volume{2}; Delete; }
Mesh.MeshSizeMax = 0.22;
