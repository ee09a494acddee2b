"""The fleet's certificate authority."""

import hashlib
from datetime import UTC, datetime, timedelta
from typing import Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
from msgspec import Struct

AUTHORITY_LIFE = timedelta(days=3650)
MEMBER_LIFE = timedelta(days=730)
# Machines' clocks need not agree.
BACKDATING = timedelta(days=1)

_KEY_USES = (
    *("digital_signature", "content_commitment", "key_encipherment", "data_encipherment"),
    *("key_agreement", "key_cert_sign", "crl_sign", "encipher_only", "decipher_only"),
)


class Identity(Struct, frozen=True):
    """A key, and the certificate for it."""

    key: ec.EllipticCurvePrivateKey
    certificate: x509.Certificate

    @classmethod
    def new_authority(cls) -> Self:
        key = ec.generate_private_key(ec.SECP256R1())
        builder = _builder("sim-mcp fleet", key, datetime.now(UTC) + AUTHORITY_LIFE)
        builder = builder.issuer_name(_name("sim-mcp fleet"))
        builder = builder.add_extension(x509.BasicConstraints(ca=True, path_length=0), True)
        builder = builder.add_extension(_key_use("key_cert_sign"), True)
        return cls(key, builder.sign(key, hashes.SHA256()))

    @classmethod
    def parse(cls, pem: bytes) -> Self:
        key = serialization.load_pem_private_key(pem, password=None)
        if not isinstance(key, ec.EllipticCurvePrivateKey):
            raise ValueError("its key is not an elliptic-curve key")
        return cls(key, x509.load_pem_x509_certificate(pem))

    def issue(self, dns_name: str, *, is_server: bool = False) -> "Identity":
        """A new identity under this authority. Only a server's can pose as the hub."""
        key = ec.generate_private_key(ec.SECP256R1())
        until = self.certificate.not_valid_after_utc
        if not is_server:
            until = min(until, datetime.now(UTC) + MEMBER_LIFE)
        use = ExtendedKeyUsageOID.SERVER_AUTH if is_server else ExtendedKeyUsageOID.CLIENT_AUTH
        builder = _builder(dns_name, key, until).issuer_name(self.certificate.subject)
        for extension, is_critical in (
            (x509.BasicConstraints(ca=False, path_length=None), True),
            (_key_use("digital_signature"), True),
            (x509.ExtendedKeyUsage([use]), False),
            (x509.SubjectAlternativeName([x509.DNSName(dns_name)]), False),
            (x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key()), False),
        ):
            builder = builder.add_extension(extension, is_critical)
        return Identity(key, builder.sign(self.key, hashes.SHA256()))

    @property
    def certificate_pem(self) -> str:
        return self.certificate.public_bytes(serialization.Encoding.PEM).decode()

    @property
    def pem(self) -> str:
        key = self.key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        return key.decode() + self.certificate_pem

    @property
    def pin(self) -> str:
        """The digest of the public key, as nats-server's `pinned_certs` takes it."""
        public = self.key.public_key().public_bytes(
            serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
        )
        return hashlib.sha256(public).hexdigest()

    @property
    def expires_at(self) -> float:
        return self.certificate.not_valid_after_utc.timestamp()


def _builder(
    name: str, key: ec.EllipticCurvePrivateKey, until: datetime
) -> x509.CertificateBuilder:
    return x509.CertificateBuilder(
        subject_name=_name(name),
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=(datetime.now(UTC) - BACKDATING).replace(tzinfo=None),
        not_valid_after=until.replace(tzinfo=None),
    ).add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _key_use(only: str) -> x509.KeyUsage:
    return x509.KeyUsage(**{use: use == only for use in _KEY_USES})
