package wire

import (
	"fmt"
	"reflect"
	"testing"
)

// fill gives every field a value of its own, so that one missing from code shows.
func fill(v reflect.Value, next *int) {
	*next++
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), next)
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(v.Index(1), next)
	case reflect.String:
		v.SetString(fmt.Sprint("\xff\x00", *next))
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.SetInt(int64(-*next) << 33)
	}
}

func fullMessage() *Message {
	m := new(Message)
	fill(reflect.ValueOf(m).Elem(), new(int))
	m.Kind, m.Files = Start, nil
	return m
}

func TestEveryFieldArrives(t *testing.T) {
	if got, err := decode(encode(nil, fullMessage())); err != nil || !reflect.DeepEqual(got, fullMessage()) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, fullMessage())
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(encode(nil, fullMessage()))
	f.Add(encode(nil, &Message{Kind: Ready}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := decode(data); err == nil {
			if again, err := decode(encode(nil, m)); err != nil || !reflect.DeepEqual(again, m) {
				t.Errorf("%+v came back as %+v, %v", m, again, err)
			}
		}
	})
}
