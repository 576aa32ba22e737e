package event

import (
	"errors"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/net/http/httpguts"
	"pgregory.net/rapid"
)

func TestAnyRecordMakesValidHeadersAndSurvivesStorage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) })
		record := Record{
			Namespace: "test", ID: "id" + text.Draw(t, "id"), Type: "t", Source: "/s", Subject: text.Draw(t, "subject"),
			Data: []byte("-" + text.Draw(t, "data")), Extensions: map[string]string{"key": text.Draw(t, "key")},
		}
		e := record.Event()
		for name, values := range e.Header {
			if !httpguts.ValidHeaderFieldValue(values[0]) {
				t.Fatalf("%s is %q", name, values[0])
			}
		}
		if stored, err := Decode(e.Encode()); err != nil || !reflect.DeepEqual(stored, e) {
			t.Fatalf("stored %+v, and read %+v with error %v", e, stored, err)
		}
		if _, err := FromCloudEvent(e.Header, e.Body, ""); err != nil {
			t.Fatal(err)
		}
	})
}

func TestContentTypesAreGuessedAsKubelessDoes(t *testing.T) {
	for data, isJSON := range map[string]bool{`{"a":1}`: true, " {}\n": true, "null": true, "[1]": false, "{": false, "": false, "5": false} {
		if got := (&Record{Data: []byte(data)}).Event().Header.Get("Event-Type"); (got == "application/json") != isJSON {
			t.Errorf("%q is taken for %s", data, got)
		}
	}
}

func structured(members string) (*Event, error) {
	return FromCloudEvent(http.Header{"Content-Type": {"application/cloudevents+json; charset=utf-8"}}, []byte(`{"specversion":"1.0","id":"1","source":"/s",`+members+`}`), "")
}

func TestAStructuredEventKeepsItsDataAndAttributes(t *testing.T) {
	for members, want := range map[string][2]string{
		`"data":{"b": 1.0, "a":12345678901234567890}`:                      {"application/json", `{"b": 1.0, "a":12345678901234567890}`},
		`"datacontenttype":"text/plain","data":"a \"b\""`:                  {"text/plain", `a "b"`},
		`"data_base64": "AP8=", "subject": null`:                           {"", "\x00\xff"},
		`"datacontenttype":"application/ld+json","data":"a"`:               {"application/ld+json", `"a"`},
		`"specversion":"0.3","datacontentencoding":"base64","data":"AP8="`: {"", "\x00\xff"},
		`"data_base64":"AP8="`:                                             {"", "\x00\xff"},
	} {
		e, err := structured(`"type":"t","count":3,"place":"São Paulo",` + members)
		if err != nil {
			t.Fatal(err)
		}
		if got := [2]string{e.Header.Get("Content-Type"), string(e.Body)}; got != want {
			t.Errorf("%s became %q", members, got)
		}
		if !e.Matches(map[string]string{"type": "t", "count": "3", "place": "São Paulo", "source": ""}) || e.Matches(map[string]string{"type": "T"}) || e.Matches(map[string]string{"subject": ""}) {
			t.Errorf("filters misjudge %v", e.Header)
		}
	}
}

func TestWhatIsNoValidEventIsRefusedWithItsCause(t *testing.T) {
	for members, want := range map[string]string{
		`"data":1`: "type", `"type":"a\nb"`: "control character", `"type":"t","time":"noon"`: "not valid", `"type":`: "not valid",
		`"type":"t","x":"` + strings.Repeat("x", maxAttributes) + `"`: "12 KiB", `"type":"t","data":` + strings.Repeat("[", 100_000): "not valid",
		`"type":"t","data_base64":1`: "Base64", `"type":"t","data":1,"data_base64":""`: "both", `"type":"t","a-b":1`: "letters and digits",
		`"type":"t","":1`: "letters and digits", `"type":"t","a":{}`: "a string", `"type":"t","specversion":"2.0"`: "send 1.0",
	} {
		if _, err := structured(members); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %.200v, want %q", members, err, want)
		}
	}
	if _, err := FromCloudEvent(http.Header{"Content-Type": {"application/json"}}, []byte("{}"), ""); !errors.Is(err, ErrNoCloudEvent) {
		t.Errorf("plain JSON: %v", err)
	}
}

func TestAnEventCannotGoRoundForEver(t *testing.T) {
	e, err := structured(`"type":"t"`)
	rounds := 0
	for ; err == nil && rounds < 1000; rounds++ {
		e, err = FromCloudEvent(e.Header, nil, e.Header.Get(HopsHeader))
	}
	if rounds != maxHops {
		t.Errorf("it went round %d times, and then: %v", rounds, err)
	}
}

func TestAnyMessageIsRefusedOrCanBeSentOn(t *testing.T) {
	names := rapid.SampledFrom([]string{"specversion", "id", "source", "type", "time", "data", "data_base64", "datacontenttype", "datacontentencoding", "", "a b", "é"})
	values := rapid.SampledFrom([]string{`"1.0"`, `"0.3"`, `""`, `" "`, `"a\n"`, `"AP8="`, `"text/plain"`, "1", "null", "true", "[1]", "{}"})
	rapid.Check(t, func(t *rapid.T) {
		members := `"type":"t"`
		header := http.Header{"Ce-Specversion": {"1.0"}, "Ce-Id": {"1"}, "Ce-Source": {"/s"}, "Ce-Type": {"t"}, "Content-Type": nil}
		for range rapid.IntRange(0, 3).Draw(t, "changes") {
			name, value := names.Draw(t, "name"), values.Draw(t, "value")
			members += `,"` + name + `":` + value
			header.Set("Ce-"+name, strings.Trim(value, `"`))
		}
		first, _ := structured(members)
		second, _ := FromCloudEvent(header, nil, "")
		for _, e := range []*Event{first, second} {
			if e == nil {
				continue
			}
			stored, err := Decode(e.Encode())
			if err == nil {
				_, err = FromCloudEvent(stored.Header, stored.Body, "")
			}
			if err != nil {
				t.Fatalf("%v: %v", e.Header, err)
			}
		}
	})
}
