// Package server answers HTTP with a function's handler. It is compiled with the function, whose
// go.mod may be old, so it keeps to the language of Go 1.13 and the library of Go 1.18.
package server

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"time"

	"rouse.dev/rouse/internal/build/language/golang/functions"
)

var errCrashed = errors.New(http.StatusText(http.StatusInternalServerError))

type server struct {
	handler   func(functions.Event, functions.Context) (string, error)
	function  functions.Context
	timeout   time.Duration
	bodyLimit int64
	metrics   metrics
}

// Serve does not return. SIGTERM ends the process at once, since the platform drains it first.
func Serve(handler func(functions.Event, functions.Context) (string, error)) {
	s := &server{
		handler: handler,
		function: functions.Context{
			FunctionName: os.Getenv("FUNC_HANDLER"),
			Timeout:      os.Getenv("FUNC_TIMEOUT"),
			Runtime:      os.Getenv("FUNC_RUNTIME"),
			MemoryLimit:  os.Getenv("FUNC_MEMORY_LIMIT"),
		},
		timeout:   time.Duration(setting("FUNC_TIMEOUT", 180) * float64(time.Second)),
		bodyLimit: int64(setting("REQ_MB_LIMIT", 100) * (1 << 20)),
		metrics:   metrics{methods: map[string]*series{}},
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	go func() { log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), s)) }()
	<-stop
	os.Exit(0)
}

func setting(name string, standard float64) float64 {
	text := os.Getenv(name)
	if text == "" {
		return standard
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || !(value > 0) {
		log.Fatalf("%s is %q: set it to a number above 0", name, text)
	}
	return value
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method == http.MethodGet && r.URL.Path == "/healthz":
		_, _ = io.WriteString(w, "OK")
	case r.Method == http.MethodGet && r.URL.Path == "/metrics":
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		_, _ = io.WriteString(w, s.metrics.text())
	case r.Method == http.MethodOptions:
		w.Header().Set("Access-Control-Allow-Origin", "*")
		w.Header().Set("Access-Control-Allow-Methods", r.Header.Get("Access-Control-Request-Method"))
		w.Header().Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	default:
		w.Header().Set("Access-Control-Allow-Origin", "*")
		if data, ok := s.read(w, r); ok {
			s.answer(&response{ResponseWriter: w}, r, data)
		}
	}
}

// read answers a request whose body cannot be had. It leaves the body to be read again.
func (s *server) read(w http.ResponseWriter, r *http.Request) (string, bool) {
	if r.Body == http.NoBody {
		return "", true
	}
	var data strings.Builder
	if r.ContentLength <= s.bodyLimit {
		// io.Copy would make 32 KiB of garbage for each call.
		if _, err := io.CopyBuffer(&data, io.LimitReader(r.Body, s.bodyLimit+1), make([]byte, 4096)); err != nil {
			http.Error(w, "The request's body cannot be read: "+err.Error(), http.StatusBadRequest)
			return "", false
		}
	}
	if r.ContentLength > s.bodyLimit || int64(data.Len()) > s.bodyLimit {
		http.Error(w, "The request's body is too large: REQ_MB_LIMIT sets the limit.", http.StatusRequestEntityTooLarge)
		return "", false
	}
	r.Body = io.NopCloser(strings.NewReader(data.String()))
	return data.String(), true
}

func (s *server) answer(w *response, r *http.Request, data string) {
	ctx, cancel := context.WithTimeout(r.Context(), s.timeout)
	defer cancel()
	start := time.Now()
	result, err := s.call(functions.Event{
		Data:           data,
		EventID:        r.Header.Get("Event-Id"),
		EventType:      r.Header.Get("Event-Type"),
		EventTime:      r.Header.Get("Event-Time"),
		EventNamespace: r.Header.Get("Event-Namespace"),
		Extensions:     functions.Extension{Request: r, Response: w, Context: ctx},
	})
	s.metrics.record(r.Method, time.Since(start), err != nil)
	switch {
	case err == nil:
		if result != "" {
			_, _ = io.WriteString(w.ResponseWriter, result)
		}
		return
	case !w.begun:
		w.Header().Del("Content-Length")
		w.Header().Del("Content-Encoding")
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.WriteHeader(http.StatusInternalServerError)
	case errors.Is(err, errCrashed):
		// The status is chosen, so only a broken connection tells the caller that the answer is not whole.
		panic(http.ErrAbortHandler)
	}
	_, _ = io.WriteString(w, "Error: "+err.Error())
}

// call gives the handler a goroutine of its own, which it may end with a panic or runtime.Goexit.
func (s *server) call(event functions.Event) (result string, err error) {
	err = errCrashed
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			if cause := recover(); errors.Is(err, errCrashed) {
				log.Printf("%s did not return: %v\n%s", s.function.FunctionName, cause, debug.Stack())
			}
		}()
		if result, err = s.handler(event, s.function); err != nil {
			log.Printf("%s failed: %v", s.function.FunctionName, err)
		}
	}()
	<-done
	return result, err
}
