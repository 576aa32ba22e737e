// Hello is the smallest service: it greets whoever TARGET names, on the port in PORT.
package main

import (
	"cmp"
	"fmt"
	"log"
	"net/http"
	"os"
)

func main() {
	greeting := fmt.Sprintf("Hello %s!\n", cmp.Or(os.Getenv("TARGET"), "World"))
	http.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprint(w, greeting)
	})
	address := "127.0.0.1:" + cmp.Or(os.Getenv("PORT"), "8080")
	log.Println("listening on", address)
	log.Fatal(http.ListenAndServe(address, nil))
}
