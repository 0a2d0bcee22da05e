#!/bin/sh
# Stands first on PATH as `cargo` and `go`, and makes their `test` command name every test.
tool=${0##*/}
shims=${0%/*}
# Leaving PATH keeps the real tool, and whatever the tests start themselves, from coming back here.
rest=:$PATH:
while case $rest in *":$shims:"*) true ;; *) false ;; esac do
    rest=${rest%%":$shims:"*}:${rest#*":$shims:"}
done
rest=${rest#:}
PATH=${rest%:}

subcommand=
for arg do
    shift
    case $subcommand in
    "")
        case $tool:$arg in
        cargo:test | cargo:t) subcommand=cargo-test ;;
        go:test) subcommand=go-test ;;
        cargo:-q | cargo:--quiet) case " $* " in " test "* | " t "*) continue ;; esac ;;
        *:[-+]*) ;;
        *) subcommand=other ;;
        esac
        set -- "$@" "$arg"
        case $subcommand in
        go-test) case $1 in -C*) ;; *) set -- "$@" -v ;; esac ;; # -C has to stay the first flag
        cargo-test) set -- "$@" ${GUARD_KEEP_GOING:+--no-fail-fast} ;;
        esac
        ;;
    cargo-test)
        case $arg in
        -q | --quiet) ;;
        --no-fail-fast) [ -n "$GUARD_KEEP_GOING" ] || set -- "$@" "$arg" ;;
        *) set -- "$@" "$arg" ;;
        esac
        ;;
    *) set -- "$@" "$arg" ;;
    esac
done
exec "$tool" "$@"
