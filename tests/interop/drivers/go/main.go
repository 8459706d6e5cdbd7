// Command driver runs commands on franz-go. clients/driver.py describes the conversation.
package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"
)

type row = []string

// A command takes the fields after its name, and returns the rows of the answer.
type command func(bootstrap []string, arguments row, body <-chan row) ([]row, error)

var commands = map[string]command{
	"produce": produce,
	"consume": consume,
	"join":    join,
	"report":  report,
	"leave":   leave,

	"txn-init":       txnInit,
	"txn-send":       txnSend,
	"txn-end":        txnEnd,
	"txn-copy":       txnCopy,
	"read-committed": readCommitted,
}

func main() {
	bootstrap := strings.Split(os.Args[1], ",")
	input := bufio.NewScanner(os.Stdin)
	input.Buffer(nil, 16<<20)

	for input.Scan() {
		request := strings.Split(input.Text(), "\t")
		body := readBody(input)
		answer, err := commands[request[0]](bootstrap, request[1:], body)
		for range body {
			// Skip what the command did not read.
		}
		if err != nil {
			answer = []row{{"error", strings.Join(strings.Fields(err.Error()), " ")}}
		}
		for _, fields := range answer {
			fmt.Println(strings.Join(fields, "\t"))
		}
		fmt.Println()
	}
}

// readBody delivers rows as they arrive, up to the next empty line.
func readBody(input *bufio.Scanner) <-chan row {
	body := make(chan row)
	go func() {
		defer close(body)
		for input.Scan() && input.Text() != "" {
			body <- strings.Split(input.Text(), "\t")
		}
	}()
	return body
}

// must is for parsing what our own test sent, where an error is a bug in that test.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
