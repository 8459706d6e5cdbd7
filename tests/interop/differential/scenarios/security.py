"""ACLs, SCRAM users, and logging in."""

import hashlib
import hmac
from base64 import b64decode, b64encode

from differential.play import Line, Play
from differential.schemas import Message
from differential.side import Connection, Request
from rig import wait_until

ANN = b"\0ann\0ann-secret"
LITERAL, PREFIXED = 3, 4
DENY, ALLOW = 2, 3

_ANY, _MATCH = 1, 2
_SALT = b"pepper"


def acl(
    kind: int, name: str, pattern: int, operation: int, permission: int, principal: str = "User:ann"
) -> Message:
    return {
        "ResourceType": kind,
        "ResourceName": name,
        "ResourcePatternType": pattern,
        "Principal": principal,
        "Host": "*",
        "Operation": operation,
        "PermissionType": permission,
    }


def filter_for(rule: Message) -> Message:
    return {
        "ResourceTypeFilter": rule["ResourceType"],
        "ResourceNameFilter": rule["ResourceName"],
        "PatternTypeFilter": rule["ResourcePatternType"],
        "PrincipalFilter": rule["Principal"],
        "HostFilter": rule["Host"],
        "Operation": rule["Operation"],
        "PermissionType": rule["PermissionType"],
    }


def acls(play: Play) -> None:
    stem = play.name("resource")

    def rule(may_be_bad: bool = True) -> Message:
        made = acl(
            play.pick(2, 2, 3, 5, 6, 7),
            play.pick(stem, stem + "-more", "*"),
            play.pick(LITERAL, PREFIXED),
            play.pick(2, 3, 4, 13),
            play.pick(ALLOW, DENY),
            play.pick("User:bob", "Group:staff"),
        ) | {"Host": play.pick("*", "127.0.0.9")}
        faults: list[Message] = [
            {"ResourceType": play.pick(0, _ANY, 4, 99)},
            {"ResourceName": ""},
            {"ResourcePatternType": play.pick(0, _ANY, _MATCH, 99)},
            {"Operation": play.pick(0, _ANY, 99)},
            {"PermissionType": play.pick(0, _ANY, 99)},
            {"Principal": play.pick("bob", "")},
        ]
        return made | dict(play.mostly({}, *faults) if may_be_bad else {})

    def wildcards(may_be_bad: bool = True) -> Message:
        wide = {"ResourceTypeFilter": _ANY, "Operation": _ANY, "PermissionType": _ANY}
        wide |= {"PatternTypeFilter": play.pick(_ANY, _MATCH)}
        nulls = dict.fromkeys(["ResourceNameFilter", "PrincipalFilter", "HostFilter"])
        return filter_for(rule(may_be_bad)) | {
            k: v for k, v in (wide | nulls).items() if play.chance(0.7)
        }

    for _ in range(90):
        count = play.pick(1, 1, 3)
        play.ask("CreateAcls", Creations=[rule(count == 1) for _ in range(count)])
        play.ask_soon("DescribeAcls", **wildcards())
        if play.chance(0.4):
            play.ask("DeleteAcls", Filters=[wildcards(count == 1) for _ in range(count)])
    everything = filter_for(acl(_ANY, "", _ANY, _ANY, _ANY))
    everything |= dict.fromkeys(["ResourceNameFilter", "PrincipalFilter", "HostFilter"])
    play.ask("DescribeAcls", 3, **everything | {"Operation": 99})
    play.ask("DeleteAcls", 3, Filters=[everything])
    good = rule(may_be_bad=False)
    play.ask("CreateAcls", 3, Creations=[good, good | {"Operation": _ANY}])


def scram_users(play: Play) -> None:
    users = [play.name("user"), play.name("user"), "a b/é%*=,"]

    def credential() -> Message:
        name = play.mostly(play.pick(*users), "")
        return {"Name": name, "Mechanism": play.mostly(play.pick(1, 2), 0, 3)}

    def upsertion() -> Message:
        named = credential()
        salted = bytes(64 if named["Mechanism"] == 2 else 32)
        iterations = play.mostly(play.pick(4096, 16384), 4095, 16385, 0, -1)
        return named | {"Iterations": iterations, "Salt": _SALT, "SaltedPassword": salted}

    for _ in range(80):
        play.ask(
            "AlterUserScramCredentials",
            Deletions=[credential() for _ in range(play.pick(0, 0, 1, 2))],
            Upsertions=[upsertion() for _ in range(play.pick(0, 1, 1, 2))],
        )
        names = [{"Name": name} for name in play.some([*users, users[0], "nobody", ""])]
        play.ask("DescribeUserScramCredentials", Users=play.pick(names, names, [], None))


def logins(play: Play) -> None:
    def stranger() -> Line:
        return Line(play, "SASL_PLAINTEXT")

    for version in range(3):
        for message in (ANN, b"ann" + ANN, b"bob" + ANN, ANN + b"!", b"\0eve\0x", b"ann", b""):
            line = stranger()
            line.ask("ApiVersions", ClientSoftwareName="test", ClientSoftwareVersion="1")
            line.ask("SaslHandshake", 1, Mechanism="PLAIN")
            line.ask("SaslAuthenticate", version, AuthBytes=message)
            line.ask("DescribeCluster")
        stranger().ask("SaslAuthenticate", version, AuthBytes=ANN)
        play.ask("SaslAuthenticate", version, AuthBytes=ANN)
    for version in range(2):
        for mechanism in ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "GSSAPI", "plain", ""):
            stranger().ask("SaslHandshake", version, Mechanism=mechanism)
        play.ask("SaslHandshake", version, Mechanism="PLAIN")
    stranger().ask("Metadata")
    _log_in_with_scram(play)


def _log_in_with_scram(play: Play) -> None:
    user = play.name("user")
    salted = hashlib.pbkdf2_hmac("sha256", b"secret", _SALT, 4096)
    secret = {"Iterations": 4096, "Salt": _SALT, "SaltedPassword": salted}
    play.ask("AlterUserScramCredentials", Upsertions=[{"Name": user, "Mechanism": 1} | secret])
    for key, let_in in ((salted, True), (bytes(32), False)):
        line = Line(play, "SASL_PLAINTEXT")
        kafka, rookery = (_scram(each, user, key) for each in (line.kafka, line.rookery))
        assert (kafka["ErrorCode"] == 0) == let_in
        play.judge(Request("SaslAuthenticate", 2, {"AuthBytes": key}), kafka, rookery)


def _scram(connection: Connection, user: str, salted: bytes) -> Message:
    """The last answer. Each broker has a nonce of its own, so its proof is only checked."""

    def sign(key: bytes, text: str) -> bytes:
        return hmac.digest(key, text.encode(), "sha256")

    def say(text: str) -> Message:
        return connection.ask(Request("SaslAuthenticate", 2, {"AuthBytes": text.encode()}))

    def challenged() -> str:
        connection.close()
        connection.ask(Request("SaslHandshake", 1, {"Mechanism": "SCRAM-SHA-256"}))
        return str(say(f"n,,{first}")["AuthBytes"].decode())

    first = f"n={user},r=nonce"
    challenge = wait_until(challenged, f"{user} is known")
    nonce, salt, iterations = challenge.split(",")
    assert (b64decode(salt[2:]), iterations) == (_SALT, "i=4096")
    transcript = f"{first},{challenge},c=biws,{nonce}"
    client_key = sign(salted, "Client Key")
    signature = sign(hashlib.sha256(client_key).digest(), transcript)
    proof = bytes(a ^ b for a, b in zip(client_key, signature, strict=True))
    answer = say(f"c=biws,{nonce},p={b64encode(proof).decode()}")
    verifier = b"v=" + b64encode(sign(sign(salted, "Server Key"), transcript))
    return answer | {"AuthBytes": answer["AuthBytes"].replace(verifier, b"the right proof")}
