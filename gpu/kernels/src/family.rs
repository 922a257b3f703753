//! Generic kernels, compiled once for each class of types.

/// Defines a kernel that is generic on the host and on the simulator. On the GPU
/// it is the listed instance for which `class` has the same value, so types of
/// one class must have the same layout and meaning.
macro_rules! family {
    (
        $(#[$doc:meta])*
        pub fn $name:ident<$($param:ident: $bound:path),*>($($arg:ident: $type:ty),* $(,)?) $body:block
        class $class:expr;
        $($entry:ident<$($instance:ty),*>)*
    ) => {
        $(#[$doc])*
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug)]
        pub struct $name;

        impl $name {
            #[inline(always)]
            fn body<$($param: $bound),*>($($arg: $type),*) $body

            fn class<$($param: $bound),*>() -> [usize; 2] {
                $class
            }
        }

        // SAFETY: each instance below has these arguments, for its class.
        unsafe impl<$($param: $bound),*> interwarp_gpu::Kernel<($($type,)*)> for $name {
            fn entry() -> &'static str {
                let wanted = Self::class::<$($param),*>();
                let instances = [$((stringify!($entry), Self::class::<$($instance),*>())),*];
                let found = instances.into_iter().find(|(_, class)| *class == wanted);
                found.expect("the views allow only the classes that are compiled").0
            }

            fn module() -> &'static interwarp_gpu::__private::Module {
                const { crate::interwarp_module(module_path!()) }
            }

            unsafe fn run(($($arg,)*): ($($type,)*)) {
                Self::body::<$($param),*>($($arg),*)
            }
        }

        family!(@each $name [$($param)*] ($($arg: $type),*) $($entry [$($instance),*])*);
    };
    (@each $name:ident $params:tt $args:tt $($entry:ident $instance:tt)*) => {
        $(family!(@one $name $params $args $entry $instance);)*
    };
    (@one $name:ident [$($param:ident)*] $args:tt $entry:ident [$($instance:ty),*]) => {
        #[allow(dead_code, reason = "only the GPU has entries")]
        const _: () = {
            $(type $param = $instance;)*
            interwarp_gpu::__entry!($entry, $name::body::<$($param),*>, $args);
        };
    };
}

pub(crate) use family;
