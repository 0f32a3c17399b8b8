#!/bin/sh
# The start of a scripted agent: it opens a session, and reads its first prompt into $request.
hear() {
    read -r request || exit
    id=${request#*\"id\":}
    id=${id%%,*}
}
answer() { printf '{"id":%s,"result":%s}\n' "$id" "$1"; }
update() { printf '{"method":"session/update","params":{"sessionId":"s","update":%s}}\n' "$1"; }
say() { update '{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"'"$1"'"}}'; }
spend() { update '{"sessionUpdate":"usage_update","used":'"$1"',"size":1000000000}'; }
finish() { answer '{"stopReason":"end_turn"}'; }

# Takes a kind and a title. Succeeds if the call is allowed, and otherwise ends the turn.
may() {
    calls=$((calls + 1))
    printf '{"id":"p","method":"session/request_permission","params":{"sessionId":"s","options":[%s,%s],%s}}\n' \
        '{"optionId":"on","name":"","kind":"allow_once"}' '{"optionId":"off","name":"","kind":"reject_once"}' \
        '"toolCall":{"toolCallId":"'$calls'","kind":"'"$1"'","title":"'"$2"'"}'
    while read -r reply; do
        case $reply in
        *'"on"'*) return ;;
        *'"off"'*) answer '{"stopReason":"cancelled"}' && return 1 ;;
        esac
    done
    exit
}

hear
answer '{"protocolVersion":1}'
hear
answer '{"sessionId":"s","models":{"currentModelId":"home-made"}}'
hear
