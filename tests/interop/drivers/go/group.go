package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

var assignors = map[string]kgo.GroupBalancer{
	"range":              kgo.RangeBalancer(),
	"cooperative-sticky": kgo.CooperativeStickyBalancer(),
}

// A member of a group, which reads on a goroutine of its own.
type member struct {
	client *kgo.Client
	stop   context.CancelFunc
	done   chan struct{}

	mutex      sync.Mutex // For the rest.
	owned      map[int32]bool
	unreported []row
	failure    error
}

var members []*member

// join takes GROUP TOPIC ASSIGNOR INSTANCE.
func join(bootstrap []string, arguments row, _ <-chan row) ([]row, error) {
	m := &member{done: make(chan struct{}), owned: map[int32]bool{}}
	options := []kgo.Opt{
		kgo.SeedBrokers(bootstrap...),
		kgo.ConsumerGroup(arguments[0]),
		kgo.ConsumeTopics(arguments[1]),
		kgo.OnPartitionsAssigned(m.gain),
		kgo.OnPartitionsRevoked(m.handOver),
		kgo.OnPartitionsLost(m.lose),
	}
	if arguments[2] != null {
		options = append(options, kgo.Balancers(assignors[arguments[2]]))
	}
	if arguments[3] != null {
		options = append(options, kgo.InstanceID(arguments[3]))
	}
	client, err := newClient(options...)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	m.client, m.stop = client, stop
	go m.consume(ctx)
	members = append(members, m)
	return []row{{fmt.Sprint(len(members) - 1)}}, nil
}

// report takes MEMBER.
func report(_ []string, arguments row, _ <-chan row) ([]row, error) {
	m := members[must(strconv.Atoi(arguments[0]))]
	_, generation := m.client.GroupMetadata()

	m.mutex.Lock()
	defer m.mutex.Unlock()
	var partitions []string
	for partition := range m.owned {
		partitions = append(partitions, fmt.Sprint(partition))
	}
	rows := append([]row{{fmt.Sprint(generation), strings.Join(partitions, " ")}}, m.unreported...)
	m.unreported = nil
	return rows, m.failure
}

// leave takes MEMBER.
func leave(_ []string, arguments row, _ <-chan row) ([]row, error) {
	m := members[must(strconv.Atoi(arguments[0]))]
	m.stop()
	<-m.done
	m.client.Close()
	return nil, nil
}

func (m *member) consume(ctx context.Context) {
	defer close(m.done)
	for ctx.Err() == nil {
		fetches := m.client.PollFetches(ctx)
		m.mutex.Lock()
		if err := fetches.Err(); err != nil && ctx.Err() == nil {
			m.failure = err
		}
		fetches.EachRecord(func(record *kgo.Record) {
			m.unreported = append(m.unreported, format(record))
		})
		m.mutex.Unlock()
	}
}

func (m *member) gain(_ context.Context, _ *kgo.Client, topics map[string][]int32) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, partitions := range topics {
		for _, partition := range partitions {
			m.owned[partition] = true
		}
	}
}

// handOver commits, as the client would by itself if it had no such callback.
func (m *member) handOver(ctx context.Context, client *kgo.Client, topics map[string][]int32) {
	if err := client.CommitUncommittedOffsets(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "committing before a rebalance:", err)
	}
	m.lose(ctx, client, topics)
}

func (m *member) lose(_ context.Context, _ *kgo.Client, topics map[string][]int32) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, partitions := range topics {
		for _, partition := range partitions {
			delete(m.owned, partition)
		}
	}
}
