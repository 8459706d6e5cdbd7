"""Each scenario is a function of a `Play`, and keeps to names of its own."""

from collections.abc import Callable

from differential.play import Play
from differential.scenarios import (
    brokers,
    data,
    groups,
    security,
    settings,
    topics,
    tour,
    transactions,
)

SCENARIOS: list[Callable[[Play], None]] = [
    # Kafka applies a change of settings more slowly for each that came before it.
    security.logins,
    settings.broker_settings,
    tour.every_version,
    tour.under_acls,
    tour.damaged_frames,
    tour.blank_requests,
    tour.repeated_items,
    topics.topic_lifecycles,
    topics.coordinators,
    data.produce_and_fetch,
    data.old_formats,
    data.flawed_batches,
    data.idempotence,
    data.fetch_sessions,
    groups.membership,
    groups.vacant_group,
    groups.offsets_in_zookeeper,
    transactions.transactions,
    transactions.own_transaction,
    transactions.first_sequence,
    transactions.markers,
    settings.topic_settings,
    settings.quotas,
    security.acls,
    security.scram_users,
    brokers.stale_orders,
    # These two leave the brokers unfit for the others.
    brokers.absent_replicas,
    brokers.obeyed_orders,
]
