// Nap answers each request after 100 ms, on the port in PORT. It crashes at a request for a host that begins
// with "crash", and at its start if it has an argument.
package main

import (
	"log"
	"net/http"
	"os"
	"strings"
	"time"
)

func main() {
	if len(os.Args) > 1 {
		log.Fatal("crashing at the start")
	}
	log.Fatal(http.ListenAndServe(":"+os.Getenv("PORT"), http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.Host, "crash") {
			log.Fatal("crashing at a request")
		}
		time.Sleep(100 * time.Millisecond)
	})))
}
