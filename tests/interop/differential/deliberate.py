"""The differences that are meant. docs/compatibility.md has a row for each, with its reason.

An entry names the APIs and the field that it is about, and says which two values it excuses.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from differential.codes import Code
from differential.comparison import ABSENT, Difference
from differential.records import BASE_TIME_MS, STORED_BY_KAFKA, Batch
from differential.schemas import NO_ID, Message
from differential.side import CLOSED, error_codes

Test = Callable[[Difference], object]

_APPEND, _SUBTRACT = 2, 3


@dataclass(frozen=True)
class Entry:
    name: str
    where: re.Pattern[str]  # For "Api:Place".
    applies: Test


ENTRIES: list[Entry] = []


def excuse(difference: Difference) -> str | None:
    """The name of the entry that covers it."""
    where = f"{difference.request.api}:{difference.place}"
    fitting = (e.name for e in ENTRIES if e.where.fullmatch(where) and e.applies(difference))
    return next(fitting, None)


def _at(*places: str) -> Callable[[Test], Test]:
    def add(test: Test) -> Test:
        ENTRIES.append(Entry(test.__name__.replace("_", "-"), re.compile("|".join(places)), test))
        return test

    return add


def _given(value: Any, name: str) -> Iterator[Any]:
    """What a request has in the fields of that name, at every level."""
    if isinstance(value, list):
        for each in value:
            yield from _given(each, name)
    elif isinstance(value, dict):
        for key, each in value.items():
            yield from [each] if key == name else _given(each, name)


# Any API


@_at(r"ApiVersions:ApiKeys")
def not_served(d: Difference) -> object:
    return d.rookery is ABSENT


@_at(r"ApiVersions:FinalizedFeaturesEpoch")
def features_epoch(d: Difference) -> object:
    return d.rookery == -1


@_at(r".*ErrorCode", r"\w+Acls:")
def server_error(d: Difference) -> object:
    if d.kafka == CLOSED:
        return any(error_codes(d.rookery))
    return d.kafka == Code.UNKNOWN_SERVER_ERROR and d.rookery != Code.NONE


_BAD_EDITS = {
    Code.INVALID_REQUEST,
    Code.INVALID_CONFIG,
    Code.INVALID_TOPIC_EXCEPTION,
    Code.UNKNOWN_TOPIC_OR_PARTITION,
}
_BAD_CREDENTIALS = {
    Code.UNACCEPTABLE_CREDENTIAL,
    Code.UNSUPPORTED_SASL_MECHANISM,
    Code.DUPLICATE_RESOURCE,
}
_BAD_TOPICS = {
    Code.INVALID_TOPIC_EXCEPTION,
    Code.INVALID_PARTITIONS,
    Code.INVALID_REPLICATION_FACTOR,
    Code.INVALID_REPLICA_ASSIGNMENT,
    Code.INVALID_REQUEST,
    Code.INVALID_CONFIG,
}


@_at(r".*ErrorCode")
def two_faults(d: Difference) -> object:
    match d.request.api:
        case "Produce" if d.kafka == Code.OUT_OF_ORDER_SEQUENCE_NUMBER:
            return d.rookery in (Code.INVALID_PRODUCER_EPOCH, Code.INVALID_REQUIRED_ACKS)
        case "Produce":
            return d.kafka != Code.NONE and d.rookery == Code.INVALID_REQUIRED_ACKS
        case "TxnOffsetCommit":
            return (d.kafka, d.rookery) == (
                Code.OFFSET_METADATA_TOO_LARGE,
                Code.INVALID_PRODUCER_EPOCH,
            )
        case "CreateTopics":
            return d.kafka in _BAD_TOPICS and d.rookery in _BAD_TOPICS
        case "AlterPartitionReassignments":
            return d.kafka != Code.NONE and d.rookery == Code.UNKNOWN_TOPIC_OR_PARTITION
        case "AlterConfigs" | "IncrementalAlterConfigs":
            edits = [*_given(d.request.body, "Configs")]
            refused = {d.kafka, d.rookery}
            if refused == {Code.INVALID_REQUEST, Code.INVALID_CONFIG}:
                takes_it_for_a_list = edits[0][0].get("ConfigOperation", 0) >= _APPEND
                return len(edits[0]) > 1 or takes_it_for_a_list
            if d.rookery == Code.INVALID_TOPIC_EXCEPTION:
                return d.kafka in _BAD_EDITS
            return d.kafka in (Code.INVALID_REQUEST, Code.INVALID_CONFIG) and refused <= _BAD_EDITS
        case "AlterPartition":
            stranger = any(2 in isr for isr in _given(d.request.body, "NewIsr"))
            stale = d.kafka == Code.INVALID_UPDATE_VERSION
            return stranger and stale and d.rookery == Code.INVALID_REQUEST
        case "AlterUserScramCredentials":
            named = [*_given(d.request.body, "Name")]
            return named.count(d.items[0]) > 1 and {d.kafka, d.rookery} <= _BAD_CREDENTIALS
    return False


@_at(
    r"Produce:Responses.PartitionResponses.LogStartOffset",
    r"Fetch:Responses.Partitions.(AbortedTransactions|Records)",
    r"JoinGroup:MemberId",
    r"CreateTopics:Topics.(Configs|TopicConfigErrorCode)",
    r"DescribeTransactions:TransactionStates.(ProducerId|ProducerEpoch|TransactionStartTimeMs)",
    r"DescribeUserScramCredentials:Results",
    r"AllocateProducerIds:ProducerIdStart",
    r"LeaderAndIsr:(PartitionErrors|Topics)",
)
def beside_an_error(d: Difference) -> object:
    diverged = d.kafka_struct.get("DivergingEpoch", {}).get("EndOffset", -1) >= 0
    return (d.kafka_struct["ErrorCode"] or diverged) and d.rookery in (None, ABSENT, -1, 0, "", [])


@_at(
    r"(DeleteRecords|OffsetCommit|OffsetFetch|OffsetDelete):Topics(.Partitions)?",
    r"ElectLeaders:ReplicaElectionResults(.PartitionResult)?",
    r"AlterPartitionReassignments:Responses(.Partitions)?",
    r"(CreateTopics|CreatePartitions|DeleteTopics|DeleteGroups|DescribeGroups):\w+",
    r"IncrementalAlterConfigs:Responses",
)
def repeats(d: Difference) -> object:
    if d.kafka is not ABSENT:
        return False
    return d.is_repeat or [] in (d.rookery.get("Partitions"), d.rookery.get("PartitionResult"))


# Records


@_at(r"Produce:.*ErrorCode")
def broken_batch(d: Difference) -> object:
    (batch, *_) = _given(d.request.body, "Records")
    broken = not isinstance(batch, Batch) or batch.flaw in STORED_BY_KAFKA
    return broken and d.rookery == Code.INVALID_RECORD


@_at(r"Produce:.*ErrorCode")
def old_format(d: Difference) -> object:
    return (d.kafka, d.rookery) == (Code.INVALID_RECORD, Code.UNSUPPORTED_FOR_MESSAGE_FORMAT)


@_at(r"Produce:.*LogAppendTimeMs")
def time_of_a_retry(d: Difference) -> object:
    return d.kafka >= BASE_TIME_MS and d.rookery == -1


@_at(r"Fetch:Responses.Partitions.Records")
def old_fetch(d: Difference) -> object:
    if d.request.version >= 4 or d.kafka is None:
        return False
    if not d.kafka:  # It sent only the start of a message.
        return len(d.rookery) == 1 and next(_given(d.request.body, "PartitionMaxBytes")) < 1000
    first = next(_given(d.request.body, "FetchOffset"), 0)
    kafka, rookery = ([m for m in _unwrap(s) if m["Offset"] >= first] for s in (d.kafka, d.rookery))
    return kafka and rookery[: len(kafka)] == kafka


def _unwrap(messages: list[Message]) -> Iterator[Message]:
    for message in messages:
        inner = message["Value"] if isinstance(message["Value"], list) else [message]
        shift = message["Offset"] - inner[-1]["Offset"]  # Format 1 counts from each wrapper.
        wrapper = {"Wrapper": (message["Attributes"], message["Intact"])}
        yield from (each | wrapper | {"Offset": each["Offset"] + shift} for each in inner)


@_at(r"Fetch:Responses.Partitions.ErrorCode")
def negative_limit(d: Difference) -> object:
    limits = [*_given(d.request.body, "MaxBytes"), *_given(d.request.body, "PartitionMaxBytes")]
    return d.kafka == Code.UNKNOWN_SERVER_ERROR and min(limits) < 0


@_at(r"Fetch:Responses.Partitions.AbortedTransactions")
def no_aborts(d: Difference) -> object:
    return (d.kafka, d.rookery) == (None, []) and not d.kafka_struct["Records"]


@_at(r"Fetch:(ErrorCode|SessionId)")
def fetch_session(d: Difference) -> object:
    if d.place == "SessionId":
        return d.kafka == 0 and d.request.body.get("ForgottenTopicsData")
    from_elsewhere = d.request.body.get("RackId") == "elsewhere"
    return from_elsewhere and d.rookery == Code.FETCH_SESSION_ID_NOT_FOUND


@_at(r"(Produce|Fetch):(.*CurrentLeader.\w+|NodeEndpoints)")
def leader_hint(d: Difference) -> object:
    if d.kafka == -1:
        return d.request.api == "Fetch" and d.request.version < 16
    disowned = min(_given(d.request.body, "CurrentLeaderEpoch"), default=-1) < 0
    return disowned and d.rookery in (-1, ABSENT)


@_at(r"ListOffsets:Topics.Partitions.OldStyleOffsets")
def old_offsets(d: Difference) -> object:
    times = _given(d.request.body, "Timestamp")
    return any(t >= 0 for t in times) or max(_given(d.request.body, "MaxNumOffsets"), default=1) > 1


@_at(r"ListOffsets:Topics.Partitions.(Offset|Timestamp|LeaderEpoch)")
def deleted_maximum(d: Difference) -> object:
    latest_stamp = -3
    asked = latest_stamp in _given(d.request.body, "Timestamp")
    kafka, rookery = d.kafka_struct["Offset"], d.rookery_struct["Offset"]
    return asked and kafka >= 0 and (rookery == -1 or rookery > kafka)


# Groups and transactions


@_at(r"OffsetFetch:Topics.Partitions.(ErrorCode|CommittedOffset)")
def offsets_in_zookeeper(d: Difference) -> object:
    if d.place.endswith("ErrorCode"):
        return d.request.version == 0 and d.kafka == Code.UNKNOWN_TOPIC_OR_PARTITION
    return d.request.body["GroupId"].startswith("offsets-in-zookeeper") and d.kafka == -1


@_at(r"DescribeGroups:Groups.GroupState")
def vacant_group(d: Difference) -> object:
    return d.items[0].startswith("vacant-group") and (d.kafka, d.rookery) == ("Empty", "Dead")


@_at(r"OffsetFetch:Topics")
def denied_offset_fetch(d: Difference) -> object:
    return d.kafka is ABSENT and {*error_codes(d.rookery)} == {Code.GROUP_AUTHORIZATION_FAILED}


@_at(r"OffsetDelete:ErrorCode")
def denied_offset_delete(d: Difference) -> object:
    denied = {*error_codes(d.rookery_struct)} == {Code.TOPIC_AUTHORIZATION_FAILED}
    return denied and d.kafka == Code.GROUP_ID_NOT_FOUND


@_at(r"InitProducerId:ErrorCode")
def own_transaction(d: Difference) -> object:
    claimed = d.request.body.get("ProducerEpoch", -1)
    bumped = d.rookery == Code.NONE and d.rookery_struct["ProducerEpoch"] == claimed + 1
    return bumped and d.request.body["TransactionalId"].startswith("own-transaction")


@_at(
    r"DescribeTransactions:TransactionStates.TransactionStartTimeMs",
    r"ListTransactions:TransactionStates",
)
def no_start_time(d: Difference) -> object:
    if d.kafka is ABSENT:
        by_duration = d.request.body.get("DurationFilter", -1) >= 0
        return by_duration and d.rookery["TransactionState"] == "Empty"
    if d.rookery is ABSENT:
        return False
    return d.kafka_struct["TransactionState"] == "Empty" and d.rookery == -1


@_at(r"Produce:.*ErrorCode")
def first_sequence(d: Difference) -> object:
    skips = (d.kafka, d.rookery) == (Code.OUT_OF_ORDER_SEQUENCE_NUMBER, Code.NONE)
    return skips and d.items[0].startswith("first-sequence")


@_at(r"(Produce|TxnOffsetCommit):.*ErrorCode")
def empty_transactional_id(d: Difference) -> object:
    return d.request.body.get("TransactionalId") == "" and d.rookery == Code.INVALID_TXN_STATE


@_at(r"AddPartitionsToTxn:ResultsByTransaction.Tag200")
def coordinator_epoch(d: Difference) -> object:
    return d.kafka is ABSENT


# Topics


@_at(r"Metadata:Topics.ErrorCode")
def created_at_once(d: Difference) -> object:
    return (d.kafka, d.rookery) == (Code.LEADER_NOT_AVAILABLE, Code.NONE)


@_at(r"Metadata:Topics")
def names_among_ids(d: Difference) -> object:
    return d.kafka is ABSENT and {*_given(d.request.body, "TopicId")} - {NO_ID}


@_at(r"Metadata:Topics.Partitions.LeaderEpoch")
def idle_move(d: Difference) -> object:
    return d.kafka > d.rookery == 0 and str(d.items[0]).startswith("topic-lifecycles")


@_at(r"DeleteTopics:Responses.TopicId")
def deleted_id(d: Difference) -> object:
    return d.kafka == NO_ID


@_at(r"DeleteTopics:Responses")
def denied_id(d: Difference) -> object:
    (kafka,), (rookery,) = d.kafka_struct["Responses"], d.rookery_struct["Responses"]
    denied = kafka["ErrorCode"] == Code.TOPIC_AUTHORIZATION_FAILED
    return denied and kafka["TopicId"] != NO_ID and rookery == kafka | {"Name": None}


@_at(r"CreatePartitions:Results.ErrorCode")
def internal_topic(d: Difference) -> object:
    return d.items == ("__consumer_offsets",) and d.rookery == Code.INVALID_TOPIC_EXCEPTION


@_at(r"AlterPartition:Topics.Partitions.ErrorCode")
def stranger_in_isr(d: Difference) -> object:
    ineligible = d.kafka in (Code.OPERATION_NOT_ATTEMPTED, Code.INELIGIBLE_REPLICA)
    return ineligible and d.rookery == Code.INVALID_REQUEST


# Settings and security


@_at(r"DescribeConfigs:Results.Configs.IsDefault")
def is_default(d: Difference) -> object:
    return d.kafka is False


@_at(r"DescribeConfigs:Results.Configs.Synonyms")
def default_synonyms(d: Difference) -> object:
    default = 5
    kafka, rookery = (
        [_spelling(each) for each in side if each["Source"] != default]
        for side in (d.kafka, d.rookery)
    )
    return kafka == rookery


@_at(r"DescribeConfigs:Results.Configs(.Synonyms)?.Value")
def as_given(d: Difference) -> object:
    return _spelling(d.kafka) == _spelling(d.rookery)


def _spelling(value: Any) -> str:
    return repr(value).replace(" ", "")


_OWN_VALUES = re.compile(
    r"listener.*|log.dirs|zookeeper.*|node.id|super.users|sasl.*|ssl.*|socket.*.buffer.bytes"
    r"|log.roll.hours|max.connections.per.ip.overrides|num.network.threads"
    r"|queued.max.request.bytes|replica.fetch.backoff.ms"
)


@_at(r"DescribeConfigs:Results.Configs.*")
def broker_settings(d: Difference) -> object:
    if d.place.endswith("ReadOnly") and d.items[1].endswith("throttled.rate"):
        return d.kafka
    broker = 4
    (resource, *_) = d.request.body["Resources"]
    if resource["ResourceType"] != broker or resource["ConfigurationKeys"] is not None:
        return False
    return d.place.endswith(("Configs", "ReadOnly", "ConfigType")) or _OWN_VALUES.fullmatch(
        d.items[1]
    )


_WITHOUT_EFFECT = re.compile(r"local.retention.*|preallocate")


@_at(r"(Incremental)?AlterConfigs:Responses.ErrorCode")
def refused_setting(d: Difference) -> object:
    return d.kafka == Code.NONE and any(
        _WITHOUT_EFFECT.fullmatch(edit["Name"])
        or (edit["Name"], edit["Value"]) in (("cleanup.policy", ""), ("retention.bytes", "-2"))
        or (edit["Name"], edit.get("ConfigOperation")) == ("cleanup.policy", _SUBTRACT)
        or (edit["Name"] == "no.such" and d.request.body["Resources"][0]["ResourceName"] == "1")
        for edits in _given(d.request.body, "Configs")
        for edit in edits
    )


@_at(r"AlterClientQuotas:Entries.ErrorCode")
def refused_quota(d: Difference) -> object:
    lacking = {"connection_creation_rate", "controller_mutation_rate", "no_such"}
    (edit, *_) = d.request.body["Entries"][0]["Ops"] or [{"Key": ""}]
    return d.kafka == Code.NONE and (edit["Key"] in lacking or edit.get("Value", 1) <= 0)


@_at(r"CreateAcls:Results.ErrorCode")
def one_bad_acl(d: Difference) -> object:
    return d.kafka == Code.UNKNOWN_SERVER_ERROR and len(d.request.body["Creations"]) > 1


@_at(r"DescribeAcls:ErrorCode", r"DeleteAcls:FilterResults.ErrorCode")
def unknown_in_filter(d: Difference) -> object:
    fields = ("ResourceTypeFilter", "PatternTypeFilter", "Operation", "PermissionType")
    unknown = any(99 in _given(d.request.body, name) for name in fields)
    return unknown and (d.kafka, d.rookery) == (Code.NONE, Code.INVALID_REQUEST)


@_at(r"DeleteAcls:FilterResults.MatchingAcls")
def overlapping_filters(d: Difference) -> object:
    is_a_later_filter = d.items[0] > 0
    return d.kafka is ABSENT and is_a_later_filter
