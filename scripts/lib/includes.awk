# Reports each #include that points the wrong way. Give it paths from the top of the checkout.
#
# A file may include from its own folder and from the layers before it, not from those beside it.

BEGIN {
    layer("common/base")
    layer("common/config common/protocol common/record")
    layer("common/auth")
    layer("common/net")
    layer("common/zk")
    layer("controller")
    layer("broker/log broker/metadata")
    layer("broker/replica")
    layer("broker/steward")
    layer("broker/group broker/txn")
    layer("broker/monitor")
    layer("broker/api broker/http")
    layer("broker/preflight")
    layer("broker/server")
    layer("broker/cli")
    layer("tests")
}

function layer(folders,    names, i) {
    layers++
    split(folders, names, " ")
    for (i in names)
        rank[names[i]] = layers
}

function folder_of(path,    folder) {
    for (folder in rank)
        if (index(path, folder "/") == 1)
            return folder
    return ""
}

function complain(message) {
    print FILENAME ":" FNR ": " message
    status = 1
}

FNR == 1 && (from = folder_of(FILENAME)) == "" {
    complain("this folder has no layer; give it one in scripts/lib/includes.awk")
}

from != "" && /^[ \t]*#[ \t]*include[ \t]*["<]/ {
    split($0, parts, /["<>]/)
    path = parts[2]
    to = folder_of(path)
    if (path ~ /\.\.\// || (to == "" && $0 ~ /include[ \t]*"/))
        complain("name " path " by its path from the top of the repository")
    else if (to != "" && to != from && rank[to] >= rank[from])
        complain(from " may not include " path)
}

END {
    exit status
}
