//! The writer's listener and its ends of connections, on the simulated machine.
#![cfg(target_os = "linux")]

pub mod local_socket {
    use std::io;
    use std::path::Path;

    use shoal_simulation_machine::network;

    pub struct GenericFilePath;

    pub trait ToFsName: AsRef<Path> {
        fn to_fs_name<Kind>(&self) -> io::Result<&Path> {
            Ok(self.as_ref())
        }
    }

    impl ToFsName for Path {}

    #[derive(Default)]
    pub struct ListenerOptions<'a>(Option<&'a Path>);

    impl<'a> ListenerOptions<'a> {
        pub fn new() -> Self {
            Self(None)
        }

        pub fn name(self, path: &'a Path) -> Self {
            Self(Some(path))
        }

        pub fn reclaim_name(self, _: bool) -> Self {
            self
        }

        pub fn create_tokio(self) -> io::Result<tokio::Listener> {
            std::fs::File::create_new(self.0.expect("it has a name"))?;
            network::listen();
            Ok(tokio::Listener)
        }
    }

    pub mod traits {
        pub struct Credentials;

        impl Credentials {
            pub fn euid(&self) -> Option<u32> {
                Some(shoal_simulation_machine::files::USER)
            }
        }

        pub trait StreamCommon {
            fn peer_creds(&self) -> std::io::Result<Credentials> {
                Ok(Credentials)
            }
        }

        impl StreamCommon for super::tokio::Stream {}

        pub mod tokio {
            use crate::local_socket::tokio::Stream;

            pub trait Listener {
                fn accept(&self) -> impl Future<Output = std::io::Result<Stream>> + Send {
                    async { Ok(Stream(shoal_simulation_machine::network::accept().await)) }
                }
            }

            impl Listener for crate::local_socket::tokio::Listener {}
        }
    }

    pub mod tokio {
        use std::io;
        use std::pin::Pin;
        use std::task::{Context, Poll};

        use shoal_simulation_machine::{network, this_process};
        use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

        pub struct Listener;

        impl Drop for Listener {
            fn drop(&mut self) {
                network::stop_listening(this_process());
            }
        }

        pub struct Stream(pub(crate) network::Stream);

        impl AsyncRead for &Stream {
            fn poll_read(
                self: Pin<&mut Self>,
                context: &mut Context,
                buffer: &mut ReadBuf,
            ) -> Poll<io::Result<()>> {
                self.0.poll_read(context, buffer.remaining()).map(|bytes| buffer.put_slice(&bytes)).map(Ok)
            }
        }

        impl AsyncWrite for &Stream {
            fn poll_write(self: Pin<&mut Self>, _: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
                Poll::Ready(self.0.write(bytes).map(|()| bytes.len()).map_err(io::Error::from_raw_os_error))
            }

            fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
                Poll::Ready(Ok(()))
            }

            fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
                Poll::Ready(Ok(()))
            }
        }
    }
}
