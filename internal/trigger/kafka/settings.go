package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// These name both variables and the keys of a Secret. All but the mechanism are Kubeless's.
const (
	brokersKey   = "KAFKA_BROKERS"
	tlsKey       = "KAFKA_ENABLE_TLS"
	caKey        = "KAFKA_CACERTS"
	certKey      = "KAFKA_CERT"
	keyKey       = "KAFKA_KEY"
	insecureKey  = "KAFKA_INSECURE"
	saslKey      = "KAFKA_ENABLE_SASL"
	mechanismKey = "KAFKA_SASL_MECHANISM"
	usernameKey  = "KAFKA_USERNAME"
	passwordKey  = "KAFKA_PASSWORD"
)

var keys = []string{brokersKey, tlsKey, caKey, certKey, keyKey, insecureKey, saslKey, mechanismKey, usernameKey, passwordKey}

const (
	defaultBrokers = "kafka.kubeless:9092"
	byteOrderMark  = "\uFEFF"
)

// Settings say how to reach a Kafka cluster.
type Settings struct {
	Brokers       []string
	TLS, Insecure bool
	// These are PEM, or with Files the paths of files, which are read for each connection, as they may be renewed.
	CACerts, Cert, Key string
	Files              bool
	// Mechanism is empty for no SASL.
	Mechanism, Username, Password string
}

// FromEnvironment reads this process's variables. Any brokers that are given replace KAFKA_BROKERS.
func FromEnvironment(brokers []string) (Settings, error) {
	settings, err := parse(os.Getenv, brokers)
	settings.Files = true
	return settings, err
}

func serverSettings() (Settings, error) {
	settings, err := FromEnvironment(nil)
	if err != nil {
		err = fmt.Errorf("in the server's environment, %w", err)
	}
	return settings, err
}

// fromSecret takes nothing from the environment but the brokers, and those only for want of any others.
func fromSecret(data map[string][]byte, brokers []string) (Settings, error) {
	known := false
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if slices.Contains(keys, key) {
			known = true
		} else if strings.HasPrefix(key, "KAFKA_") {
			return Settings{}, fmt.Errorf("%.80s is no setting: use %s", key, strings.Join(keys, ", "))
		}
	}
	if !known {
		return Settings{}, fmt.Errorf("no key is a setting: use %s", strings.Join(keys, ", "))
	}
	settings, err := parse(func(key string) string {
		if key == brokersKey && len(data[key]) == 0 {
			return os.Getenv(key)
		}
		return string(data[key])
	}, brokers)
	if err == nil && settings.TLS {
		_, err = settings.tlsConfig()
	}
	return settings, err
}

// parse quotes no value, as any may be a misplaced secret.
func parse(lookup func(key string) string, brokers []string) (s Settings, err error) {
	raw := func(key string) string {
		return strings.TrimRight(strings.TrimPrefix(lookup(key), byteOrderMark), "\r\n")
	}
	get := func(key string) string { return strings.TrimSpace(raw(key)) }
	flag := func(key string, dependents ...string) bool {
		on, wrong := strconv.ParseBool(cmp.Or(get(key), "false"))
		if wrong != nil {
			err = errors.Join(err, fmt.Errorf("%s must be true or false", key))
		}
		if i := slices.IndexFunc(dependents, func(key string) bool { return get(key) != "" }); i >= 0 && get(key) == "" {
			err = errors.Join(err, fmt.Errorf("%s is set, but has no effect without %s: set that to true or false", dependents[i], key))
		}
		return on
	}
	if s.Brokers = brokers; len(brokers) == 0 {
		s.Brokers = strings.Fields(strings.ReplaceAll(cmp.Or(get(brokersKey), defaultBrokers), ",", " "))
		if len(s.Brokers) == 0 {
			return s, fmt.Errorf("%s names no broker", brokersKey)
		}
		err = checkBrokers(brokersKey, s.Brokers)
	} else {
		err = checkBrokers("the list of brokers", brokers)
	}
	if s.TLS = flag(tlsKey, caKey, certKey, keyKey); s.TLS {
		s.Insecure, s.CACerts, s.Cert, s.Key = flag(insecureKey), get(caKey), get(certKey), get(keyKey)
	}
	if flag(saslKey, usernameKey, passwordKey, mechanismKey) {
		s.Mechanism, s.Username, s.Password = strings.ToUpper(cmp.Or(get(mechanismKey), "PLAIN")), get(usernameKey), raw(passwordKey)
		if !slices.Contains([]string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}, s.Mechanism) {
			err = errors.Join(err, fmt.Errorf("%s must be PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512", mechanismKey))
		}
		if s.Username == "" || s.Password == "" {
			err = errors.Join(err, fmt.Errorf("%s needs %s and %s", saslKey, usernameKey, passwordKey))
		}
	}
	return s, err
}

var hostName = regexp.MustCompile(`^[a-zA-Z0-9._:-]{1,253}$`)

func checkBrokers(field string, brokers []string) error {
	for i, broker := range brokers {
		host, port, _ := net.SplitHostPort(broker)
		switch n, err := strconv.ParseUint(port, 10, 16); {
		case strings.Contains(broker, "@"):
			return fmt.Errorf("entry %d of %s has a user name: write HOST:PORT, and set %s and %s", i+1, field, usernameKey, passwordKey)
		case err != nil || n == 0 || !hostName.MatchString(host):
			return fmt.Errorf("entry %d of %s must be one HOST:PORT, such as %s", i+1, field, defaultBrokers) // it may be a Secret's
		}
	}
	return nil
}
