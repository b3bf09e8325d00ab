//! Transposes, products and sums of matrices.

use sparsemble::{CrsGraph, CrsMatrix, GalerkinProduct, MatrixProduct, Result, Scalar};

use crate::handle::{Content, Handle, MatrixHandle, ProductHandle};
use crate::matrix::{self, Form, op_of};
use crate::scalar::{Number, with_scalar};
use crate::status::{Status, guard};

enum Product {
    Single(Box<MatrixProduct>),
    Galerkin(Box<GalerkinProduct>),
}

impl Content for Product {
    const KIND: &'static str = "a product";
}

impl Product {
    fn graph(&self) -> &CrsGraph {
        match self {
            Self::Single(plan) => plan.graph(),
            Self::Galerkin(plan) => plan.graph(),
        }
    }

    fn multiply<S: Scalar>(
        &self,
        a: &CrsMatrix<S>,
        b: &CrsMatrix<S>,
        c: &mut CrsMatrix<S>,
    ) -> Result<()> {
        match self {
            Self::Single(plan) => plan.multiply(a, b, c),
            Self::Galerkin(plan) => plan.multiply(a, b, c),
        }
    }
}

fn graph_of(a: &MatrixHandle, name: &str) -> Result<CrsGraph> {
    Ok(with_scalar!(a.scalar(), |S| a.matrix::<S>(name)?.graph().clone()))
}

/// Collective.
fn zeros<S: Scalar>(graph: &CrsGraph) -> Result<CrsMatrix<S>> {
    graph.row_map().comm().agree(CrsMatrix::zeros(graph))
}

/// A new matrix, whose rows are on A's domain map. It does not conjugate. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_matrix_transpose(
    a: MatrixHandle,
    transposed: Option<&mut MatrixHandle>,
) -> Status {
    guard(|| {
        let place = Handle::clear("transposed", transposed);
        with_scalar!(a.scalar(), |S| {
            let (a, place) = a.agree("a", || Ok((a.matrix::<S>("a")?, place?)))?;
            *place = matrix::handle(a.transpose()?);
        });
        Ok(())
    })
}

/// A new matrix C = alpha A + beta B, with the entries of both. Their patterns may differ, but not
/// their row and domain maps. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_matrix_sum(
    alpha: Number,
    a: MatrixHandle,
    beta: Number,
    b: MatrixHandle,
    c: Option<&mut MatrixHandle>,
) -> Status {
    guard(|| {
        let place = Handle::clear("c", c);
        with_scalar!(a.scalar(), |S| {
            let (a, b, place) =
                a.agree("a", || Ok((a.matrix::<S>("a")?, b.matrix::<S>("b")?, place?)))?;
            let mut c = zeros(&a.graph().union(b.graph())?)?;
            c.assign_sum(alpha.rounded(), &a, beta.rounded(), &b)?;
            *place = matrix::handle::<S>(c);
        });
        Ok(())
    })
}

/// Overwrites C with alpha A + beta B. It must have the entries of both, as a matrix from
/// sparsemble_matrix_sum does. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_matrix_assign_sum(
    alpha: Number,
    a: MatrixHandle,
    beta: Number,
    b: MatrixHandle,
    c: MatrixHandle,
) -> Status {
    guard(|| {
        with_scalar!(a.scalar(), |S| {
            let (a, b, mut c) = a.agree("a", || {
                Ok((a.matrix::<S>("a")?, b.matrix::<S>("b")?, c.matrix_mut::<S>("c")?))
            })?;
            c.assign_sum(alpha.rounded(), &a, beta.rounded(), &b)
        })
    })
}

/// Plans form(A) B, for all matrices that share these two patterns. B's row map must be A's domain
/// map, or its row map if A is transposed. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_product_create(
    a: MatrixHandle,
    form: Form,
    b: MatrixHandle,
    product: Option<&mut ProductHandle>,
) -> Status {
    guard(|| {
        let place = Handle::clear("product", product);
        let (a, op, b, place) =
            a.agree("a", || Ok((graph_of(&a, "a")?, op_of(form)?, graph_of(&b, "b")?, place?)))?;
        let plan = MatrixProduct::new(op, &a, &b)?;
        *place = Handle::new(a.row_map().comm(), Product::Single(plan.into()));
        Ok(())
    })
}

/// Plans P^H A P, which for real values is PETSc's MatPtAP. Its second factor is P. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_product_galerkin(
    a: MatrixHandle,
    p: MatrixHandle,
    product: Option<&mut ProductHandle>,
) -> Status {
    guard(|| {
        let place = Handle::clear("product", product);
        let (a, p, place) =
            a.agree("a", || Ok((graph_of(&a, "a")?, graph_of(&p, "p")?, place?)))?;
        let plan = GalerkinProduct::new(&a, &p)?;
        *place = Handle::new(a.row_map().comm(), Product::Galerkin(plan.into()));
        Ok(())
    })
}

/// A new matrix with the product of these factors. Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_product_matrix(
    product: ProductHandle,
    a: MatrixHandle,
    b: MatrixHandle,
    c: Option<&mut MatrixHandle>,
) -> Status {
    guard(|| {
        let place = Handle::clear("c", c);
        with_scalar!(a.scalar(), |S| {
            let (product, a, b, place) = product.agree("product", || {
                Ok((
                    product.read::<Product>("product")?,
                    a.matrix::<S>("a")?,
                    b.matrix::<S>("b")?,
                    place?,
                ))
            })?;
            let mut c = zeros(product.graph())?;
            product.multiply(&a, &b, &mut c)?;
            *place = matrix::handle::<S>(c);
        });
        Ok(())
    })
}

/// Overwrites C, which is from sparsemble_product_matrix, after the factors' values have changed.
/// Collective.
#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_product_multiply(
    product: ProductHandle,
    a: MatrixHandle,
    b: MatrixHandle,
    c: MatrixHandle,
) -> Status {
    guard(|| {
        with_scalar!(a.scalar(), |S| {
            let (product, a, b, mut c) = product.agree("product", || {
                let (a, b) = (a.matrix::<S>("a")?, b.matrix::<S>("b")?);
                Ok((product.read::<Product>("product")?, a, b, c.matrix_mut::<S>("c")?))
            })?;
            product.multiply::<S>(&a, &b, &mut c)
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn sparsemble_product_destroy(product: ProductHandle) {
    product.destroy();
}
