package backend_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// toolName is the name under which this test's binary is the one program of a toolchain.
const toolName = "tool"

var ballast []byte

// moreVerbs are those of one system.
var moreVerbs = map[string]func(object string) (string, error){}

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != toolName {
		os.Exit(runTests(m))
	}
	answer, err := act(os.Args[1], strings.Join(os.Args[2:], " "))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(answer)
}

// act is all that the tool does, from its command line or, once it serves, at /VERB?OBJECT.
func act(verb, object string) (string, error) {
	switch verb {
	case "serve":
		return "", http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			answer, err := act(r.URL.Path[1:], r.URL.RawQuery)
			if err != nil {
				answer = "error: " + err.Error()
			}
			fmt.Fprint(w, answer)
		}))
	case "expand":
		return os.ExpandEnv(object), nil
	case "user":
		return strconv.Itoa(os.Getuid()), nil
	case "read":
		content, err := os.ReadFile(os.ExpandEnv(object))
		return string(content), err
	case "write":
		return "written", os.WriteFile(os.ExpandEnv(object), []byte("new"), 0o644)
	case "list":
		paths, err := filepath.Glob(object)
		return strings.Join(paths, " "), err
	case "get":
		return get(http.DefaultClient, object)
	case "exit":
		os.Exit(3)
	case "burn":
		for {
			_ = os.Getpid()
		}
	case "grow":
		mebibytes, err := strconv.Atoi(object)
		ballast = bytes.Repeat([]byte{1}, mebibytes<<20)
		return strconv.Itoa(len(ballast)), err
	case "farewell": // writes a file at SIGTERM
		ending, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
		context.AfterFunc(ending, func() {
			stop()
			log.Fatal(act("write", object))
		})
		return "", nil
	case "spawn":
		return "spawned", exec.Command(toolName, strings.Split(object, ",")...).Start()
	case "hold": // keeps a connection for as long as it lives
		conn, err := net.Dial("tcp", object)
		if err == nil {
			_, err = io.Copy(io.Discard, conn)
		}
		return "", err
	case "platform":
		return "", platform(object)
	}
	if do := moreVerbs[verb]; do != nil {
		return do(object)
	}
	return "", errors.New("no such verb: " + verb)
}

func get(client *http.Client, url string) (string, error) {
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	body, err := io.ReadAll(response.Body)
	return string(body), errors.Join(err, response.Body.Close())
}
