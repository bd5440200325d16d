package sandbox

import (
	"reflect"
	"testing"
)

func TestAPlanIsPlainData(t *testing.T) {
	var check func(name string, of reflect.Type)
	check = func(name string, of reflect.Type) {
		switch of.Kind() {
		case reflect.Func, reflect.Chan, reflect.Interface, reflect.UnsafePointer, reflect.Uintptr:
			t.Errorf("%s is a %v", name, of)
		case reflect.Slice, reflect.Pointer, reflect.Map:
			check(name, of.Elem())
		case reflect.Struct:
			for field := range of.Fields() {
				check(name+"."+field.Name, field.Type)
			}
		}
	}
	check("Plan", reflect.TypeFor[Plan]())
}
