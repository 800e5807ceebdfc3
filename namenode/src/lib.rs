//! Howdah's namespace, leases, block placement and repair.
