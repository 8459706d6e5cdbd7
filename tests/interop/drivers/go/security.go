package main

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// newClient adds the settings in the driver's arguments, which have librdkafka's spelling.
func newClient(options ...kgo.Opt) (*kgo.Client, error) {
	settings := map[string]string{}
	for _, argument := range os.Args[2:] {
		key, value, _ := strings.Cut(argument, "=")
		settings[key] = value
	}

	if settings["broker.version.fallback"] == "0.10.0" {
		options = append(options, kgo.MaxVersions(kversion.V0_10_0()))
	}

	if strings.HasSuffix(settings["security.protocol"], "SSL") {
		config := &tls.Config{RootCAs: x509.NewCertPool()}
		config.RootCAs.AppendCertsFromPEM(must(os.ReadFile(settings["ssl.ca.location"])))
		if key := settings["ssl.key.location"]; key != "" {
			pair := must(tls.LoadX509KeyPair(settings["ssl.certificate.location"], key))
			config.Certificates = []tls.Certificate{pair}
		}
		options = append(options, kgo.DialTLSConfig(config))
	}

	login := scram.Auth{User: settings["sasl.username"], Pass: settings["sasl.password"]}
	switch settings["sasl.mechanisms"] {
	case "PLAIN":
		options = append(options, kgo.SASL(plain.Auth{User: login.User, Pass: login.Pass}.AsMechanism()))
	case "SCRAM-SHA-256":
		options = append(options, kgo.SASL(login.AsSha256Mechanism()))
	case "SCRAM-SHA-512":
		options = append(options, kgo.SASL(login.AsSha512Mechanism()))
	}
	return kgo.NewClient(options...)
}
