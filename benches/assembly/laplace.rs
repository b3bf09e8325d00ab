//! The Laplace matrix of a first-order tetrahedron, as a user would write it for the host.

use nalgebra::Vector3;

/// Writes the four by four matrix.
#[inline]
pub fn tetrahedron(nodes: &[u32; 4], points: &[[f64; 3]], matrix: &mut [f64]) {
    let [origin, a, b, c] = nodes.map(|node| Vector3::from(points[node as usize]));
    let (a, b, c) = (a - origin, b - origin, c - origin);
    // The basis functions' gradients, times the Jacobian determinant.
    let (bc, ca, ab) = (b.cross(&c), c.cross(&a), a.cross(&b));
    let normals = [-(bc + ca + ab), bc, ca, ab];
    let scale = 1.0 / (6.0 * a.dot(&bc).abs());
    for (k, value) in matrix[..16].iter_mut().enumerate() {
        *value = scale * normals[k / 4].dot(&normals[k % 4]);
    }
}
