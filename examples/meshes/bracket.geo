// A cast pipe bracket, in millimetres: a base with two bolt holes, and an upright with a bore and a rib.
//   gmsh -3 bracket.geo
SetFactory("OpenCASCADE");

Box(1) = {0, -40, 0, 70, 80, 10};             // base
Box(2) = {0, -22, 0, 12, 44, 55};             // upright
Cylinder(3) = {0, 0, 55, 18, 0, 0, 22};       // boss
Wedge(4) = {0, 0, 0, 46, 26, 8, 0};           // rib
Rotate {{1, 0, 0}, {0, 0, 0}, Pi / 2} { Volume{4}; }
Translate {12, 4, 10} { Volume{4}; }
BooleanUnion(5) = { Volume{1}; Delete; }{ Volume{2, 3, 4}; Delete; };

Cylinder(6) = {-1, 0, 55, 20, 0, 0, 12};      // bore
Cylinder(7) = {48, -24, -1, 0, 0, 12, 6};     // bolt holes
Cylinder(8) = {48, 24, -1, 0, 0, 12, 6};
BooleanDifference(9) = { Volume{5}; Delete; }{ Volume{6, 7, 8}; Delete; };

Physical Volume("steel", 1) = {9};
Physical Surface("bolts", 2) = {
  Surface In BoundingBox{41, -31, -1, 55, -17, 11}, Surface In BoundingBox{41, 17, -1, 55, 31, 11}};
Physical Surface("bore", 3) = Surface In BoundingBox{-1, -13, 42, 19, 13, 68};
Physical Surface("base", 4) = Surface In BoundingBox{-1, -41, -1, 71, 41, 1};

Mesh.MeshSizeMax = 4.5;
Mesh.MeshSizeFromCurvature = 14;
