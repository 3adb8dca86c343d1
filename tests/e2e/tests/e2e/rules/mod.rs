//! Promises that cross several parts of the product.
