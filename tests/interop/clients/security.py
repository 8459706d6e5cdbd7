"""How a client is to reach a secure listener, in each family's spelling."""

from dataclasses import dataclass
from pathlib import Path

from rig.certificates import STORE_PASSWORD, Identity


@dataclass(frozen=True)
class Security:
    protocol: str
    mechanism: str | None  # Without one, the user is known by its certificate.
    authority: Path
    user: str
    password: str
    identity: Identity

    def java(self) -> dict[str, str]:
        settings = {"security.protocol": self.protocol}
        if self.protocol.endswith("SSL"):
            settings["ssl.truststore.type"] = "PEM"
            settings["ssl.truststore.location"] = str(self.authority)
        if self.mechanism is None:
            settings["ssl.keystore.type"] = "PKCS12"
            settings["ssl.keystore.location"] = str(self.identity.store)
            settings["ssl.keystore.password"] = STORE_PASSWORD
        else:
            settings["sasl.mechanism"] = self.mechanism
            settings["sasl.jaas.config"] = jaas(
                self.mechanism, username=self.user, password=self.password
            )
        return settings

    def librdkafka(self) -> dict[str, str]:
        """The franz-go driver takes these too."""
        settings = {"security.protocol": self.protocol}
        if self.protocol.endswith("SSL"):
            settings["ssl.ca.location"] = str(self.authority)
        if self.mechanism is None:
            settings["ssl.certificate.location"] = str(self.identity.certificate)
            settings["ssl.key.location"] = str(self.identity.key)
        else:
            settings["sasl.mechanisms"] = self.mechanism
            settings["sasl.username"] = self.user
            settings["sasl.password"] = self.password
        return settings


def jaas(mechanism: str, **options: str) -> str:
    module = "plain.PlainLoginModule" if mechanism == "PLAIN" else "scram.ScramLoginModule"
    pairs = "".join(f' {name}="{value}"' for name, value in options.items())
    return f"org.apache.kafka.common.security.{module} required{pairs};"
