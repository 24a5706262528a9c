//! A crate root for rayon's unit tests, in which the names that they import are the patch's.
//!
//! Where tests stand at the end of a file of rayon's code, `cargo xtask compat` copies that end to `*.tail`.

use rayon::*;

mod iter {
    use std::collections::LinkedList;

    use rayon::iter::plumbing::*;
    pub use rayon::iter::*;

    mod test;

    mod fold_chunks {
        use rayon::prelude::*;
        include!("iter/fold_chunks.rs.tail");
    }

    mod fold_chunks_with {
        use rayon::prelude::*;
        include!("iter/fold_chunks_with.rs.tail");
    }
}

mod range {
    use rayon::iter::*;
    include!("range.rs.tail");
}

mod range_inclusive {
    use rayon::iter::*;
    include!("range_inclusive.rs.tail");
}

mod slice {
    mod test;
}
