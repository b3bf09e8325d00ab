// The point function of hyperelastic.rs: the stress and its derivative, applied to one test function.

struct Arguments {
    double lambda, mu;
};

__device__ int at_point(const Arguments& args, const Point& p, const Test& v, Terms& terms) {
    double f[3][3], g[3][3];
    for (int a = 0; a < 3; ++a) {
        for (int k = 0; k < 3; ++k) f[a][k] = p.given[0].gradient[a][k] + (a == k);
    }
    for (int a = 0; a < 3; ++a) {
        const double *r = f[(a + 1) % 3], *s = f[(a + 2) % 3];
        for (int k = 0; k < 3; ++k) g[a][k] = r[(k + 1) % 3] * s[(k + 2) % 3] - r[(k + 2) % 3] * s[(k + 1) % 3];
    }
    const auto dot = [](const double* x, const double* y) { return x[0] * y[0] + x[1] * y[1] + x[2] * y[2]; };
    const double j = dot(f[0], g[0]), inverse = 1 / j;
    if (j <= 0) return 1;
    const double soft = args.mu - args.lambda * log(j);

    double divergence = 0;
    for (int a = 0; a < 3; ++a) {
        for (int k = 0; k < 3; ++k) g[a][k] *= inverse;
        divergence += dot(g[a], v.gradient[a]);
        terms.load += args.mu * dot(f[a], v.gradient[a]);
    }
    terms.load -= soft * divergence;
    for (int b = 0; b < 3; ++b) {
        for (int k = 0; k < 3; ++k) {
            terms.gradient[b][k] = args.mu * v.gradient[b][k] + args.lambda * divergence * g[b][k];
            for (int a = 0; a < 3; ++a) terms.gradient[b][k] += soft * dot(g[b], v.gradient[a]) * g[a][k];
        }
    }
    return 0;
}
