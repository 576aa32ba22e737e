package main

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
)

var (
	running atomic.Int64
	sick    atomic.Bool
	holding sync.Mutex
	held    [][]byte
)

func routes() http.Handler {
	mux := http.NewServeMux()
	answer := func(path string, text func(r *http.Request) (any, error)) {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			result, err := text(r)
			if err != nil {
				http.Error(w, err.Error(), http.StatusTeapot) // no status that the gateway gives
				return
			}
			fmt.Fprint(w, result)
		})
	}
	answer("/", func(*http.Request) (any, error) { return "Hello " + cmp.Or(os.Getenv("TARGET"), "World") + "!\n", nil })
	answer("/env", func(r *http.Request) (any, error) { return os.Getenv(r.FormValue("name")), nil })
	answer("/header", func(r *http.Request) (any, error) { return r.Header.Get(r.FormValue("name")), nil })
	answer("/host", func(r *http.Request) (any, error) { return r.Host, nil })
	answer("/proto", func(r *http.Request) (any, error) { return r.Proto, nil })
	answer("/user", func(*http.Request) (any, error) { return fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid()), nil })
	answer("/log", func(r *http.Request) (any, error) { return fmt.Println(r.FormValue("text")) })
	answer("/read", func(r *http.Request) (any, error) {
		content, err := os.ReadFile(r.FormValue("path"))
		return string(content), err
	})
	answer("/write", func(r *http.Request) (any, error) {
		return "", os.WriteFile(r.FormValue("path"), []byte(r.FormValue("text")), 0o644)
	})
	answer("/fill", func(r *http.Request) (any, error) {
		return "", os.WriteFile(r.FormValue("path"), make([]byte, number(r, "mb")<<20), 0o644)
	})
	answer("/remove", func(r *http.Request) (any, error) { return "", os.Remove(r.FormValue("path")) })
	answer("/link", func(r *http.Request) (any, error) { return os.Readlink(r.FormValue("path")) })
	answer("/mode", mode)
	answer("/exit", func(*http.Request) (any, error) {
		os.Exit(3)
		return nil, nil
	})
	answer("/sicken", func(*http.Request) (any, error) { return sick.Swap(true), nil })
	answer("/health", func(*http.Request) (any, error) {
		if !healthy() {
			return nil, os.ErrInvalid
		}
		return "ok", nil
	})
	answer("/try", func(r *http.Request) (any, error) { return try(strings.Split(r.FormValue("targets"), ",")), nil })
	answer("/work", work)
	answer("/burn", burn)
	answer("/hold", hold)
	answer("/fetch", fetch)
	mux.HandleFunc("/websocket", echoSocket)
	mux.HandleFunc("/grpc.health.v1.Health/Check", grpcHealth)
	mux.HandleFunc("/test.Echo/Stream", grpcEcho)
	return mux
}

func number(r *http.Request, name string) int {
	n, _ := strconv.Atoi(r.FormValue(name))
	return n
}

// work takes ms milliseconds, and says how many requests were running when it began.
func work(r *http.Request) (any, error) {
	seen := running.Add(1)
	defer running.Add(-1)
	time.Sleep(time.Duration(number(r, "ms")) * time.Millisecond)
	return seen, nil
}

// burn keeps a core busy for ms milliseconds.
func burn(r *http.Request) (any, error) {
	turns := 0
	for end := time.Now().Add(time.Duration(number(r, "ms")) * time.Millisecond); time.Now().Before(end); {
		turns++
	}
	return turns, nil
}

// hold takes mb more megabytes of memory for good.
func hold(r *http.Request) (any, error) {
	block := make([]byte, number(r, "mb")<<20)
	for i := 0; i < len(block); i += 4096 {
		block[i] = 1
	}
	holding.Lock()
	defer holding.Unlock()
	held = append(held, block)
	return len(held), nil
}

// mode describes a file as ls does, once it has been opened.
func mode(r *http.Request) (any, error) {
	file, err := os.Open(r.FormValue("path"))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return info.Mode(), nil
}

// fetch does not bound the answer, which may wait for a wake.
func fetch(r *http.Request) (any, error) {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: (&net.Dialer{Timeout: 20 * time.Second}).DialContext}}
	res, err := client.Get(r.FormValue("url"))
	if err != nil {
		return nil, err
	}
	defer func() { _ = res.Body.Close() }()
	body, err := io.ReadAll(res.Body)
	if res.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", res.Status, body)
	}
	return string(body), err
}

// echoSocket sends each message of a WebSocket back.
func echoSocket(w http.ResponseWriter, r *http.Request) {
	socket, err := websocket.Accept(w, r, nil)
	for err == nil {
		var message []byte
		if _, message, err = socket.Read(r.Context()); err == nil {
			err = socket.Write(r.Context(), websocket.MessageText, message)
		}
	}
}

// grpcEcho sends each message of a stream back as it comes.
func grpcEcho(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/grpc")
	w.Header().Set("Trailer", "Grpc-Status")
	for part := make([]byte, 4096); ; {
		n, err := r.Body.Read(part)
		_, _ = w.Write(part[:n])
		if http.NewResponseController(w).Flush() != nil || err != nil {
			break
		}
	}
	w.Header().Set("Grpc-Status", "0")
}
