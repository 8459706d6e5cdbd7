package main

// The commands of clients/transactions.py.

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

type transactor struct {
	client *kgo.Client
	open   bool
}

var transactors []*transactor

// txnInit takes ID.
func txnInit(bootstrap []string, arguments row, _ <-chan row) ([]row, error) {
	client, err := newClient(
		kgo.SeedBrokers(bootstrap...),
		kgo.TransactionalID(arguments[0]),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
	)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()

	// This release gives up while the predecessor's transaction is still being aborted.
	for _, _, err = client.ProducerID(ctx); err != nil && ctx.Err() == nil; {
		time.Sleep(100 * time.Millisecond)
		_, _, err = client.ProducerID(ctx)
	}
	transactors = append(transactors, &transactor{client: client})
	return []row{{fmt.Sprint(len(transactors) - 1)}}, err
}

// txnSend takes PRODUCER TOPIC.
func txnSend(_ []string, arguments row, body <-chan row) ([]row, error) {
	producer := transactors[must(strconv.Atoi(arguments[0]))]
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()

	if !producer.open {
		if err := producer.client.BeginTransaction(); err != nil {
			return nil, err
		}
		producer.open = true
	}
	var records []*kgo.Record
	for fields := range body {
		records = append(records, &kgo.Record{
			Topic:     arguments[1],
			Partition: int32(must(strconv.Atoi(fields[0]))),
			Value:     []byte(fields[1]),
		})
	}
	return nil, producer.client.ProduceSync(ctx, records...).FirstErr()
}

// txnEnd takes PRODUCER OUTCOME.
func txnEnd(_ []string, arguments row, _ <-chan row) ([]row, error) {
	producer := transactors[must(strconv.Atoi(arguments[0]))]
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()

	producer.open = false
	return nil, producer.client.EndTransaction(ctx, arguments[1] == "commit")
}

// txnCopy takes ID GROUP FROM TO COUNT OUTCOME.
func txnCopy(bootstrap []string, arguments row, _ <-chan row) ([]row, error) {
	session, err := kgo.NewGroupTransactSession(
		kgo.SeedBrokers(bootstrap...),
		kgo.TransactionalID(arguments[0]),
		kgo.ConsumerGroup(arguments[1]),
		kgo.ConsumeTopics(arguments[2]),
		kgo.DefaultProduceTopic(arguments[3]),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.RequireStableFetchOffsets(),
	)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()

	values, err := pollValues(ctx, session.PollRecords, must(strconv.Atoi(arguments[4])))
	if err != nil {
		return nil, err
	}
	if err := session.Begin(); err != nil {
		return nil, err
	}
	for _, value := range values {
		if err := session.ProduceSync(ctx, kgo.StringRecord(value[0])).FirstErr(); err != nil {
			return nil, err
		}
	}
	commit := arguments[5] == "commit"
	committed, err := session.End(ctx, kgo.TransactionEndTry(commit))
	if err == nil && committed != commit {
		err = errors.New("the transaction was aborted")
	}
	return nil, err
}

// readCommitted takes TOPIC COUNT.
func readCommitted(bootstrap []string, arguments row, _ <-chan row) ([]row, error) {
	client, err := newClient(
		kgo.SeedBrokers(bootstrap...),
		kgo.ConsumeTopics(arguments[0]),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
	)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()

	return pollValues(ctx, client.PollRecords, must(strconv.Atoi(arguments[1])))
}

func pollValues(
	ctx context.Context, poll func(context.Context, int) kgo.Fetches, count int,
) ([]row, error) {
	var rows []row
	for len(rows) < count {
		fetches := poll(ctx, count-len(rows))
		if err := fetches.Err(); err != nil {
			return nil, fmt.Errorf("after %d of %d records: %w", len(rows), count, err)
		}
		fetches.EachRecord(func(record *kgo.Record) {
			rows = append(rows, row{string(record.Value)})
		})
	}
	return rows, nil
}
