// The Laplace matrix of a first-order tetrahedron, for sparsemble and for the baseline alike.

class Tetrahedron {
  public:
    __device__ Tetrahedron(const unsigned* __restrict__ nodes, const double* __restrict__ points) {
        const uint4 corners = __ldg(reinterpret_cast<const uint4*>(nodes));
        const Vector origin = point(points, corners.x);
        const Vector a = point(points, corners.y) - origin;
        const Vector b = point(points, corners.z) - origin;
        const Vector c = point(points, corners.w) - origin;
        normal_1 = b.cross(c);
        normal_2 = c.cross(a);
        normal_3 = a.cross(b);
        normal_0 = Vector{} - normal_1 - normal_2 - normal_3;
        scale = 1 / (6 * fabs(a.dot(normal_1)));
    }

    __device__ double laplace(int row, int column) const { return scale * normal(row).dot(normal(column)); }

  private:
    struct Vector {
        double x, y, z;

        __device__ Vector operator-(Vector v) const { return {x - v.x, y - v.y, z - v.z}; }
        __device__ Vector cross(Vector v) const { return {y * v.z - z * v.y, z * v.x - x * v.z, x * v.y - y * v.x}; }
        __device__ double dot(Vector v) const { return x * v.x + y * v.y + z * v.z; }
    };

    __device__ static Vector point(const double* points, unsigned node) {
        const double* p = points + 3 * size_t(node);
        return {__ldg(p), __ldg(p + 1), __ldg(p + 2)};
    }

    // Selections keep the normals in registers, where indexing an array would move them to local memory.
    __device__ Vector normal(int i) const {
        const auto select = [i](double a, double b, double c, double d) {
            return i == 0 ? a : i == 1 ? b : i == 2 ? c : d;
        };
        return {select(normal_0.x, normal_1.x, normal_2.x, normal_3.x),
                select(normal_0.y, normal_1.y, normal_2.y, normal_3.y),
                select(normal_0.z, normal_1.z, normal_2.z, normal_3.z)};
    }

    // The basis functions' gradients, times the Jacobian determinant.
    Vector normal_0, normal_1, normal_2, normal_3;
    double scale;
};
