//! A matrix, a vector or both.

/// Something for the matrix, for the vector, or for both: whichever are being assembled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pair<T> {
    pub(super) matrix: Option<T>,
    pub(super) vector: Option<T>,
}

impl<T> Pair<T> {
    pub(super) const NEITHER: Self = Self { matrix: None, vector: None };

    pub(super) const fn both(matrix: T, vector: T) -> Self {
        Self { matrix: Some(matrix), vector: Some(vector) }
    }

    pub(super) const fn of_matrix(matrix: T) -> Self {
        Self { matrix: Some(matrix), vector: None }
    }

    pub(super) const fn of_vector(vector: T) -> Self {
        Self { matrix: None, vector: Some(vector) }
    }

    #[inline(always)]
    pub(super) fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Pair<U> {
        Pair { matrix: self.matrix.map(&mut convert), vector: self.vector.map(convert) }
    }

    pub(super) fn try_map<U, E>(
        self,
        mut convert: impl FnMut(T) -> Result<U, E>,
    ) -> Result<Pair<U>, E> {
        let matrix = self.matrix.map(&mut convert).transpose()?;
        Ok(Pair { matrix, vector: self.vector.map(convert).transpose()? })
    }

    /// The parts that both pairs have.
    #[inline(always)]
    pub(super) fn zip<U>(self, other: Pair<U>) -> Pair<(T, U)> {
        Pair { matrix: self.matrix.zip(other.matrix), vector: self.vector.zip(other.vector) }
    }

    /// The parts that `wanted` has too.
    #[inline(always)]
    pub(super) fn only(self, wanted: Pair<()>) -> Self {
        self.zip(wanted).map(|(part, ())| part)
    }

    /// Which parts there are.
    pub(super) fn parts(&self) -> Pair<()> {
        self.as_ref().map(drop)
    }

    pub(super) fn each(self) -> impl Iterator<Item = T> {
        self.matrix.into_iter().chain(self.vector)
    }

    pub(super) fn as_ref(&self) -> Pair<&T> {
        Pair { matrix: self.matrix.as_ref(), vector: self.vector.as_ref() }
    }

    #[inline(always)]
    pub(super) fn as_mut(&mut self) -> Pair<&mut T> {
        Pair { matrix: self.matrix.as_mut(), vector: self.vector.as_mut() }
    }
}

impl<T: ?Sized> Pair<&mut T> {
    pub(super) fn reborrow(&mut self) -> Pair<&mut T> {
        self.as_mut().map(|part| &mut **part)
    }
}

impl<'a, S> Pair<&'a mut [S]> {
    /// Takes that many values off the front of each slice.
    #[inline(always)]
    pub(super) fn split_off(&mut self, lens: Pair<usize>) -> Self {
        let cut = |(rest, len): (&mut &'a mut [S], usize)| rest.split_off_mut(..len);
        self.as_mut().zip(lens).map(|part| cut(part).expect("the slices hold these cells"))
    }
}

impl Pair<usize> {
    /// Whether the lengths that are there are those of `all`.
    pub(super) fn fits(self, all: Self) -> bool {
        self == all.only(self.parts())
    }
}
