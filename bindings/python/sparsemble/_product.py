"""Products of matrices, planned once and refilled."""

from ._c import Handle, lib
from ._call import Call
from ._comm import collective
from ._map import expect
from ._matrix import Matrix, form_of


class Product:
    """The plan of form(A) B, with the form "N", "T" or "H", for all matrices that share these patterns. Collective.

    `b`'s row map must be `a`'s domain map, or its row map if `a` is transposed. `a @ b` plans and multiplies once.

    Attributes:
        row_map, domain_map: those of the result.
    """

    def __init__(self, a: Matrix, b: Matrix, *, form: str = "N") -> None:
        expect("a", a, Matrix)
        with a._comm.together(), Call(a.device):
            expect("b", b, Matrix)
            self._adopt(a, b, form, Handle("product", lib.product_create, a._handle, form_of(form), b._handle))

    @classmethod
    def galerkin(cls, a: Matrix, p: Matrix) -> "Product":
        """The plan of Pᴴ A P, whose second factor is P. Collective."""
        expect("a", a, Matrix)
        with a._comm.together(), Call(a.device):
            expect("p", p, Matrix)
            made = cls.__new__(cls)
            made._adopt(p, p, "H", Handle("product", lib.product_galerkin, a._handle, p._handle))
            return made

    def _adopt(self, left: Matrix, right: Matrix, form: str, handle: Handle) -> None:
        self._handle, self._comm, self._device = left.device._hold(handle), left._comm, left.device
        self.row_map, self.domain_map = left.row_map if form == "N" else left.domain_map, right.domain_map

    @collective
    def matrix(self, a: Matrix, b: Matrix) -> Matrix:
        """A new matrix with the product of these factors. Collective."""
        expect("a", a, Matrix)
        expect("b", b, Matrix)
        with Call(self._device):
            return Matrix._made(self, self._device, a.dtype, lib.product_matrix, self._handle, a._handle, b._handle)

    @collective
    def multiply(self, c: Matrix, a: Matrix, b: Matrix) -> None:
        """Overwrites `c`, which is from `matrix`, after the factors' values have changed. Collective."""
        for name, given in (("c", c), ("a", a), ("b", b)):
            expect(name, given, Matrix)
        with Call(self._device):
            lib.product_multiply(self._handle, a._handle, b._handle, c._handle)
