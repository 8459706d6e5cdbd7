"""A certificate authority for one run, made with the openssl command."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from rig.process import HOST

STORE_PASSWORD = "store-secret"


@dataclass(frozen=True)
class Identity:
    certificate: Path
    key: Path
    store: Path  # Both, as PKCS12 under STORE_PASSWORD.


class Authority:
    def __init__(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self._directory = directory
        self.certificate, self._key = self._make("authority")

    def issue(self, name: str) -> Identity:
        """For CN=`name`, good for a client and for a server on loopback."""
        certificate, key = self._make(
            name,
            *("-CA", self.certificate, "-CAkey", self._key),
            *("-addext", "basicConstraints=CA:FALSE"),
            *("-addext", f"subjectAltName=DNS:localhost,IP:{HOST}"),
        )
        store = self._directory / f"{name}.p12"
        _openssl(
            *("pkcs12", "-export", "-in", certificate, "-inkey", key),
            *("-out", store, "-passout", f"pass:{STORE_PASSWORD}"),
        )
        return Identity(certificate, key, store)

    def _make(self, name: str, *options: str | Path) -> tuple[Path, Path]:
        certificate, key = self._directory / f"{name}.pem", self._directory / f"{name}.key"
        _openssl(
            *("req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"),
            *("-subj", f"/CN={name}", "-days", "2", "-out", certificate, "-keyout", key, *options),
        )
        return certificate, key


def _openssl(*arguments: str | Path) -> None:
    subprocess.run(["openssl", *arguments], check=True, capture_output=True)
