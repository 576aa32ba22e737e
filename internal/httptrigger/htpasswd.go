package httptrigger

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// AuthKey is the key of a Secret that has the htpasswd file.
const AuthKey = "auth"

// hashForm is strict, since the library that checks passwords trusts a hash to be whole, and works for
// as long as it asks. The bounds on cost and rounds keep a check to about a second.
var hashForm = regexp.MustCompile(`^(` + strings.Join([]string{
	`\$(apr1|1)\$[^$]{0,8}\$[./0-9A-Za-z]{22}`,
	`\$2[abxy]\$(0[4-9]|1[0-4])\$[./0-9A-Za-z]{53}`,
	`\$5\$(rounds=[1-9][0-9]{3,5}\$)?[./0-9A-Za-z+_-]{1,16}\$[./0-9A-Za-z]{43}`,
	`\$6\$(rounds=[1-9][0-9]{3,5}\$)?[./0-9A-Za-z+_-]{1,16}\$[./0-9A-Za-z]{86}`,
	`\{SHA\}[+/0-9A-Za-z]{27}=`,
	`\{SSHA\}[+/0-9A-Za-z]{27,}={0,2}`,
}, "|") + `)$`)

// Hashes reads an htpasswd file. An error quotes nothing of it.
func Hashes(file []byte) (map[string]string, error) {
	text := strings.TrimPrefix(string(file), "\ufeff")
	if strings.Contains(text, "\x00") {
		return nil, errors.New("it is UTF-16 or no text at all: save it as UTF-8")
	}
	hashes := map[string]string{}
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		user, rest, _ := strings.Cut(line, ":")
		hash, _, _ := strings.Cut(rest, ":") // a comment may follow
		switch {
		case user == "" || hash == "":
			return nil, fmt.Errorf("line %d is not USER:HASH: write it with `htpasswd -B`", i+1)
		case !hashForm.MatchString(hash):
			return nil, fmt.Errorf("line %d has no whole hash of apr1, SHA, bcrypt up to cost 14, or crypt-SHA below a million rounds: write it with `htpasswd -B`", i+1)
		case hashes[user] == "": // the first line counts, as in nginx
			hashes[user] = hash
		}
	}
	if len(hashes) == 0 {
		return nil, errors.New("it has no user: add one with `htpasswd -B`")
	}
	return hashes, nil
}
