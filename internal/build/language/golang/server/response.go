package server

import (
	"bufio"
	"net"
	"net/http"
)

// A response knows whether the handler has settled its status.
type response struct {
	http.ResponseWriter
	begun bool
}

func (r *response) WriteHeader(status int) {
	r.ResponseWriter.WriteHeader(status)
	r.begun = r.begun || status >= http.StatusOK
}

func (r *response) Write(data []byte) (int, error) {
	r.begun = true
	return r.ResponseWriter.Write(data)
}

func (r *response) Flush() {
	r.begun = true
	r.ResponseWriter.(http.Flusher).Flush()
}

func (r *response) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	r.begun = true
	return r.ResponseWriter.(http.Hijacker).Hijack()
}

// Unwrap is for http.ResponseController.
func (r *response) Unwrap() http.ResponseWriter { return r.ResponseWriter }
