// A healthy web server. GET /N answers with N rows of JSON. cgo makes it load libc, and so the shim.
package main

import "C"

import (
	"encoding/json"
	"net/http"
	"os"
	"strconv"
)

func main() {
	panic(http.ListenAndServe("127.0.0.1:"+os.Args[1], http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		count, _ := strconv.Atoi(r.URL.Path[1:])
		rows := make([]map[string]int, count)
		for i := range rows {
			rows[i] = map[string]int{"id": i}
		}
		json.NewEncoder(w).Encode(rows)
	})))
}
