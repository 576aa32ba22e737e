// Nap answers each request after 100 ms, on the port in PORT.
package main

import (
	"log"
	"net/http"
	"os"
	"time"
)

func main() {
	log.Fatal(http.ListenAndServe(":"+os.Getenv("PORT"), http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		time.Sleep(100 * time.Millisecond)
	})))
}
