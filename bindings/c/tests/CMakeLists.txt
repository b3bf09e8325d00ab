# A user's project: the examples, built against the installed package.
cmake_minimum_required(VERSION 3.18)
project(user LANGUAGES C Fortran)
find_package(sparsemble ${VERSION} REQUIRED)

add_executable(poisson_c poisson.c)
target_link_libraries(poisson_c sparsemble::sparsemble)

add_executable(poisson_fortran poisson.f90)
target_link_libraries(poisson_fortran sparsemble::fortran)
