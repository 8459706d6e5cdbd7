package main

import (
	"context"
	"encoding/hex"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	timeout = 60 * time.Second
	null    = "-"
)

var codecs = map[string]kgo.CompressionCodec{
	"none":   kgo.NoCompression(),
	"gzip":   kgo.GzipCompression(),
	"snappy": kgo.SnappyCompression(),
	"lz4":    kgo.Lz4Compression(),
	"zstd":   kgo.ZstdCompression(),
}

// produce takes TOPIC PARTITION CODEC.
func produce(bootstrap []string, arguments row, body <-chan row) ([]row, error) {
	partition := int32(must(strconv.Atoi(arguments[1])))
	client, err := newClient(
		kgo.SeedBrokers(bootstrap...),
		kgo.DefaultProduceTopic(arguments[0]),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(codecs[arguments[2]]),
	)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()

	var results kgo.ProduceResults // Promises are called one at a time, in order.
	for fields := range body {
		client.Produce(ctx, parse(partition, fields), func(record *kgo.Record, err error) {
			results = append(results, kgo.ProduceResult{Record: record, Err: err})
		})
	}
	if err := client.Flush(ctx); err != nil {
		return nil, err
	}
	var offsets []row
	for _, result := range results {
		offsets = append(offsets, row{fmt.Sprint(result.Record.Offset)})
	}
	return offsets, results.FirstErr()
}

// consume takes TOPIC OFFSET COUNT.
func consume(bootstrap []string, arguments row, _ <-chan row) ([]row, error) {
	offset, count := must(strconv.ParseInt(arguments[1], 10, 64)), must(strconv.Atoi(arguments[2]))
	client, err := newClient(
		kgo.SeedBrokers(bootstrap...),
		kgo.ConsumeTopics(arguments[0]),
		kgo.ConsumeResetOffset(kgo.NewOffset().At(offset)),
	)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()

	var rows []row
	for len(rows) < count {
		fetches := client.PollRecords(ctx, count-len(rows))
		if err := fetches.Err(); err != nil {
			return nil, fmt.Errorf("after %d of %d records: %w", len(rows), count, err)
		}
		fetches.EachRecord(func(record *kgo.Record) { rows = append(rows, format(record)) })
	}
	return rows, nil
}

func parse(partition int32, fields row) *kgo.Record {
	record := &kgo.Record{Partition: partition, Key: fromHex(fields[1]), Value: fromHex(fields[2])}
	if fields[0] != null {
		record.Timestamp = time.UnixMilli(must(strconv.ParseInt(fields[0], 10, 64)))
	}
	for i := 3; i < len(fields); i += 2 {
		header := kgo.RecordHeader{Key: fields[i], Value: fromHex(fields[i+1])}
		record.Headers = append(record.Headers, header)
	}
	return record
}

func format(record *kgo.Record) row {
	fields := row{
		fmt.Sprint(record.Partition),
		fmt.Sprint(record.Offset),
		fmt.Sprint(record.Timestamp.UnixMilli()),
		toHex(record.Key),
		toHex(record.Value),
	}
	for _, header := range record.Headers {
		fields = append(fields, header.Key, toHex(header.Value))
	}
	return fields
}

func toHex(data []byte) string {
	if data == nil {
		return null
	}
	return hex.EncodeToString(data)
}

func fromHex(text string) []byte {
	if text == null {
		return nil
	}
	return must(hex.DecodeString(text))
}
