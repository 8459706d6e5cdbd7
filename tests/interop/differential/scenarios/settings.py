"""The settings of topics and brokers, and quotas."""

from differential.play import Play, configs
from differential.schemas import Message

_TOPIC, _BROKER, _LOGGERS = 2, 4, 8
_SET, _DELETE, _APPEND, _SUBTRACT = range(4)

_NUMBERS = ["-2", "-1", "0", "1", "14", " 20000 ", "3000000000", "0.5", "many", ""]
_WORDS = {
    "cleanup.policy": ["compact", "delete", "compact,delete", "compact, delete", "Compact", ""],
    "compression.type": ["gzip", "zstd", "producer", "uncompressed", "none", "GZIP"],
    "message.timestamp.type": ["CreateTime", "LogAppendTime", "createtime"],
    "message.format.version": ["3.0-IV1", "2.8", "never"],
    "leader.replication.throttled.replicas": ["*", "0:1", "0:1,1:1", "0", ""],
    "follower.replication.throttled.replicas": ["*", "0:1", "a:b"],
}
_BROKER_SETTINGS = {
    "log.retention.ms": ["86400000", "-1", "soon"],
    "message.max.bytes": ["2000000", "-1"],
    "log.cleanup.policy": ["delete", "compact", "never"],
    "leader.replication.throttled.rate": ["1000000", "-1"],
    "num.partitions": ["5"],
}


def topic_settings(play: Play) -> None:
    topic = play.topic(1).name
    resource = {"ResourceType": _TOPIC, "ResourceName": topic}
    described = play.ask("DescribeConfigs", 4, Resources=[resource | {"ConfigurationKeys": None}])
    values = {
        each["Name"]: _WORDS.get(each["Name"])
        or (["true", "FALSE", "yes"] if each["ConfigType"] == 1 else _NUMBERS)
        for each in described["Results"][0]["Configs"]
    }
    for name, choices in values.items():
        for value in choices:
            change = resource | {"Configs": configs({name: value})}
            play.ask("AlterConfigs", Resources=[change], ValidateOnly=True)

    usual = ("retention.ms", "segment.ms", "max.compaction.lag.ms", "min.compaction.lag.ms")
    values = {name: values[name] for name in (*usual, "cleanup.policy", "compression.type")}
    for _ in range(120):
        odd = [{"ResourceName": name} for name in ("no-such-topic", "a b", "")]
        odd += [{"ResourceType": kind} for kind in (0, 3, 99)]  # type: ignore[dict-item]
        target = resource | play.mostly({}, *odd)
        _alter(play, target, values | {"no.such": ["1"]})
        play.ask("DescribeConfigs", **_description(play, target, [*values, "no.such"]))


def broker_settings(play: Play) -> None:
    own, shared = ({"ResourceType": _BROKER, "ResourceName": name} for name in ("1", ""))
    for version in (0, 4):
        everything = [own | {"ConfigurationKeys": None}]
        play.ask("DescribeConfigs", version, Resources=everything, IncludeSynonyms=True)
    topic = {"ResourceType": _TOPIC, "ResourceName": play.topic(1).name}
    for _ in range(40):
        target = play.mostly(play.pick(own, shared), *(own | {"ResourceName": n} for n in "2x"))
        _alter(play, target, _BROKER_SETTINGS)
        for each in (target, own, shared):
            wanted = [each | {"ConfigurationKeys": [*_BROKER_SETTINGS]}]
            play.ask_soon("DescribeConfigs", Resources=wanted, IncludeSynonyms=True)
        inherited = ["retention.ms", "max.message.bytes", "cleanup.policy"]
        play.ask_soon("DescribeConfigs", **_description(play, topic, inherited))
    play.ask("AlterConfigs", Resources=[own, shared])
    play.ask_soon("DescribeConfigs", **_description(play, own, [*_BROKER_SETTINGS], always=True))

    for name, value in (("num.io.threads", "9"), ("no.such", "1")):
        change = own | {"Configs": configs({name: value})}
        play.ask("IncrementalAlterConfigs", Resources=[change], ValidateOnly=True)
    for name in ("2", "x", ""):
        loggers = {"ResourceType": _LOGGERS, "ResourceName": name}
        play.ask("DescribeConfigs", Resources=[loggers])
        play.ask("IncrementalAlterConfigs", Resources=[loggers])
        play.ask("AlterConfigs", Resources=[loggers])


def quotas(play: Play) -> None:
    """They are too high to hold anyone back."""
    names = [play.name("someone"), "a b/é%*", None]
    keys = ["producer_byte_rate", "consumer_byte_rate", "request_percentage"]
    altered = []
    for _ in range(120):
        kinds = play.mostly(play.some(["user", "client-id"]), [], ["tenant"], ["user", "ip"])
        entity = [
            {"EntityType": kind, "EntityName": play.mostly(play.pick(*names), "")} for kind in kinds
        ]
        edits = [
            {"Key": key, "Value": play.mostly(1e9, 2e9 + 0.5), "Remove": play.chance(0.3)}
            for key in play.mostly(play.some(keys), ["no_such"], ["connection_creation_rate"], [])
        ]
        entries = [{"Entity": entity, "Ops": edits}]
        play.ask("AlterClientQuotas", Entries=entries, ValidateOnly=play.chance(0.15))
        altered.append(entity)

        components = []
        for kind in play.mostly(play.some(["user", "client-id"]), [], ["ip"], ["x"], ["user"] * 2):
            match_type = play.mostly(play.pick(0, 1, 2), 3)
            name = play.pick(*names[:2]) if match_type == 0 else None
            components.append({"EntityType": kind, "MatchType": match_type, "Match": name})
        play.ask("DescribeClientQuotas", Components=components, Strict=play.chance(0.5))

    removals = [{"Key": key, "Remove": True} for key in keys]
    for entity in {repr(each): each for each in altered}.values():
        play.ask("AlterClientQuotas", Entries=[{"Entity": entity, "Ops": removals}])
    for kind, name, key, value in (
        ("ip", "127.0.0.9", "connection_creation_rate", 1e3),
        ("user", "ann", "controller_mutation_rate", 1e3),
        ("user", "ann", "producer_byte_rate", 0.0),
        ("user", "ann", "producer_byte_rate", -1.0),
    ):
        entity = [{"EntityType": kind, "EntityName": name}]
        entries = [{"Entity": entity, "Ops": [{"Key": key, "Value": value}]}]
        play.ask("AlterClientQuotas", Entries=entries, ValidateOnly=True)


def _alter(play: Play, resource: Message, values: dict[str, list[str]]) -> None:
    edits = [
        {"Name": name, "Value": play.mostly(play.pick(*values[name]), None)}
        for name in play.some([*values], 2)
    ]
    edits += play.mostly([], [], edits[:1])
    api = play.pick("AlterConfigs", "IncrementalAlterConfigs", "IncrementalAlterConfigs")
    if api == "IncrementalAlterConfigs":
        operations = [_SET, _SET, _SET, _DELETE, _APPEND, _SUBTRACT]
        edits = [edit | {"ConfigOperation": play.pick(*operations)} for edit in edits]
    refused_before = play.pair.excused["refused-setting"]
    play.ask(api, Resources=[resource | {"Configs": edits}], ValidateOnly=play.chance(0.15))
    if play.pair.excused["refused-setting"] > refused_before:  # Kafka alone has stored it.
        play.ask("AlterConfigs", 2, Resources=[resource])


def _description(play: Play, resource: Message, names: list[str], always: bool = False) -> Message:
    keys = names if always else play.mostly(names, None, [])
    return {
        "Resources": [resource | {"ConfigurationKeys": keys}],
        "IncludeSynonyms": play.chance(0.5),
        "IncludeDocumentation": play.chance(0.3),
    }
