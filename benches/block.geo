// The `gmsh` workload: a block with two bores, in a little over a million unstructured tetrahedra.
SetFactory("OpenCASCADE");
Box(1) = {0, 0, 0, 1, 1, 2};
Cylinder(2) = {0, 0.5, 0.5, 1, 0, 0, 0.2};
Cylinder(3) = {0.5, 0, 1.5, 0, 1, 0, 0.25};
BooleanDifference(4) = {Volume{1}; Delete;}{Volume{2, 3}; Delete;};
Physical Volume("block") = {4};
Mesh.MeshSizeMax = 0.0192;
