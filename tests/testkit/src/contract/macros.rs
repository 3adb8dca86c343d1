//! What the suites' macros share.

/// Checks one guarantee of a suite, and panics with its name if it is broken.
#[doc(hidden)]
#[macro_export]
macro_rules! check_guarantee {
    ($suite:ident :: $guarantee:ident, $fixture:expr $(,)?) => {
        $crate::contract::run(
            stringify!($suite),
            stringify!($guarantee),
            $crate::contract::$suite::checks::$guarantee($fixture),
        )
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __contract_tests {
    ($attributes:tt $suite:ident $fixture:expr; $($guarantee:ident)+) => {$(
        $crate::__contract_test! {
            $attributes $guarantee { $crate::check_guarantee!($suite::$guarantee, $fixture) }
        }
    )+};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __contract_test {
    ([$($attribute:tt)*] $name:ident $body:block) => {
        #[test]
        $($attribute)*
        fn $name() $body
    };
}

/// The path says `skipped` too, since `--include-ignored` reports an ignored test as passed.
#[doc(hidden)]
#[macro_export]
macro_rules! __contract_skips {
    ($why:tt $attributes:tt $suite:ident $fixture:expr; $($guarantee:ident)+) => {$(
        mod $guarantee {
            #[test]
            #[ignore = $why]
            fn skipped() {}
        }
    )+};
}

/// Makes tests if the first word is in the list of what an adapter has, and skips if not.
#[doc(hidden)]
#[macro_export]
macro_rules! __contract_if_declared {
    (steer [steer $($_:ident)*] $why:tt $($tests:tt)*) => { $crate::__contract_tests!($($tests)*); };
    (echo [echo $($_:ident)*] $why:tt $($tests:tt)*) => { $crate::__contract_tests!($($tests)*); };
    (compact [compact $($_:ident)*] $why:tt $($tests:tt)*) => { $crate::__contract_tests!($($tests)*); };
    (approvals [approvals $($_:ident)*] $why:tt $($tests:tt)*) => { $crate::__contract_tests!($($tests)*); };
    (history [history $($_:ident)*] $why:tt $($tests:tt)*) => { $crate::__contract_tests!($($tests)*); };
    (fork [fork $($_:ident)*] $why:tt $($tests:tt)*) => { $crate::__contract_tests!($($tests)*); };
    ($needed:ident [$other:ident $($rest:ident)*] $($tests:tt)*) => {
        $crate::__contract_if_declared!($needed [$($rest)*] $($tests)*);
    };
    ($needed:ident [] $($tests:tt)*) => { $crate::__contract_skips!($($tests)*); };
}

/// Makes skips if the first word is in the list of what an adapter lacks, and tests if not.
#[doc(hidden)]
#[macro_export]
macro_rules! __contract_unless_lacking {
    (far_end [far_end $($_:ident)*] $($tests:tt)*) => { $crate::__contract_skips!($($tests)*); };
    (tools [tools $($_:ident)*] $($tests:tt)*) => { $crate::__contract_skips!($($tests)*); };
    (pty [pty $($_:ident)*] $($tests:tt)*) => { $crate::__contract_skips!($($tests)*); };
    ($needed:ident [$other:ident $($rest:ident)*] $($tests:tt)*) => {
        $crate::__contract_unless_lacking!($needed [$($rest)*] $($tests)*);
    };
    ($needed:ident [] $why:tt $($tests:tt)*) => { $crate::__contract_tests!($($tests)*); };
}
