//! Which server certificates are accepted.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres_rustls::MakeRustlsConnect;

pub(super) enum Trust {
    /// Traffic is encrypted, and the server is not identified.
    Anyone,
    Roots {
        file: Utf8PathBuf,
        checks_name: bool,
    },
    /// The system's roots, and the host's name.
    System,
}

impl Trust {
    /// The provider is passed in by hand, so the embedding program's default is neither read nor set.
    pub fn connector(&self) -> Result<MakeRustlsConnect, String> {
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is small to build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let algorithms = provider.signature_verification_algorithms;
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| format!("TLS cannot be set up: {error}"))?;
        let roots = match self {
            Self::Anyone => None,
            Self::Roots { file, checks_name } => Some(Roots::load(file, *checks_name)?),
            Self::System => {
                let builder = builder.with_platform_verifier().map_err(|error| {
                    format!("the system's root certificates cannot be loaded: {error}")
                })?;
                return Ok(MakeRustlsConnect::new(builder.with_no_client_auth()));
            }
        };
        let verifier = Arc::new(Verifier { roots, algorithms });
        let builder = builder.dangerous().with_custom_certificate_verifier(verifier);
        Ok(MakeRustlsConnect::new(builder.with_no_client_auth()))
    }
}

#[derive(Debug)]
struct Roots {
    anchors: RootCertStore,
    certificates: Vec<CertificateDer<'static>>,
    checks_name: bool,
}

impl Roots {
    fn load(file: &Utf8Path, checks_name: bool) -> Result<Self, String> {
        let pem = std::fs::read(file)
            .map_err(|error| format!("sslrootcert {file:?} cannot be read: {error}"))?;
        let certificates: Vec<_> =
            CertificateDer::pem_slice_iter(&pem).map_while(Result::ok).collect();
        let mut anchors = RootCertStore::empty();
        anchors.add_parsable_certificates(certificates.iter().cloned());
        if anchors.is_empty() {
            return Err(format!("sslrootcert {file:?} holds no PEM certificate"));
        }
        Ok(Self { anchors, certificates, checks_name })
    }
}

#[derive(Debug)]
struct Verifier {
    roots: Option<Roots>,
    algorithms: WebPkiSupportedAlgorithms,
}

type Signed = Result<HandshakeSignatureValid, Error>;

impl Verifier {
    /// rustls cannot parse an X.509 v1 certificate, which is no fault where none is verified.
    fn excuse_old_format(&self, signed: Signed) -> Signed {
        match signed {
            Err(Error::InvalidCertificate(CertificateError::Other(_))) if self.roots.is_none() => {
                Ok(HandshakeSignatureValid::assertion())
            }
            signed => signed,
        }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let (parsed, all) = (ParsedCertificate::try_from(certificate)?, self.algorithms.all);
        match verify_server_cert_signed_by_trust_anchor(&parsed, &roots.anchors, chain, now, all) {
            // A self-signed server is its own root. rustls objects to that, after checking the dates.
            Err(Error::InvalidCertificate(CertificateError::Other(_)))
                if roots.certificates.contains(certificate) => {}
            verified => verified?,
        }
        if roots.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        signer: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Signed {
        self.excuse_old_format(verify_tls12_signature(message, signer, signature, &self.algorithms))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        signer: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Signed {
        self.excuse_old_format(verify_tls13_signature(message, signer, signature, &self.algorithms))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
