# shellcheck shell=bash
# What `scripts/cluster up --secure` adds: an authority, a certificate for each broker, and a user.
# Brokers and clients speak SASL_SSL with SCRAM, and ACLs are on.

SECRETS=$DATA/secure
ADMIN='admin'
MECHANISM=SCRAM-SHA-512
LOGIN_MODULE=org.apache.kafka.common.security.scram.ScramLoginModule

is_secure() {
    [[ -d $SECRETS ]]
}

# make_certificate NAME [OPENSSL_OPTION...]
make_certificate() {
    local name=$1
    shift
    [[ -e $SECRETS/$name.pem ]] ||
        quietly openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 3650 \
            -subj "/CN=$name" -keyout "$SECRETS/$name.key" -out "$SECRETS/$name.pem" "$@"
}

jaas_entry() {
    echo "$LOGIN_MODULE required username=\"$ADMIN\" password=\"$(<"$SECRETS/password")\";"
}

make_secrets() {
    local name
    if ! is_secure && [[ -e $DATA/broker-1 ]]; then
        die "$DATA/ holds a cluster that is not secure. Take it down and remove that folder first."
    fi
    umask 077
    mkdir -p "$SECRETS"
    chmod 700 "$DATA" # The brokers' settings hold the password too.
    make_certificate ca
    for name in "${BROKERS[@]}"; do
        make_certificate "$name" -CA "$SECRETS/ca.pem" -CAkey "$SECRETS/ca.key" \
            -addext basicConstraints=CA:FALSE -addext "subjectAltName=DNS:localhost,IP:$HOST"
        write_once "$SECRETS/$name.keystore.pem" < <(cat "$SECRETS/$name".{key,pem})
    done
    write_once "$SECRETS/password" <<<"$(openssl rand -hex 16)"
    write_once "$SECRETS/kcat.properties" <<EOF
security.protocol=SASL_SSL
ssl.ca.location=$PWD/$SECRETS/ca.pem
sasl.mechanism=$MECHANISM
sasl.username=$ADMIN
sasl.password=$(<"$SECRETS/password")
EOF
    write_once "$SECRETS/client.properties" <<EOF
security.protocol=SASL_SSL
ssl.truststore.type=PEM
ssl.truststore.location=$PWD/$SECRETS/ca.pem
sasl.mechanism=$MECHANISM
sasl.jaas.config=$(jaas_entry)
EOF
}

# The brokers log in to each other as this user, so it must be there before they are.
create_admin() {
    [[ -e $DATA/broker-1 ]] ||
        quietly build/rookery users set $ADMIN --password-file "$SECRETS/password" \
            --zookeeper "$(address zookeeper)"
}

secure_settings() {
    cat <<EOF
listeners=SASL_SSL://$(address "$1")
security.inter.broker.protocol=SASL_SSL
ssl.keystore.type=PEM
ssl.keystore.location=$SECRETS/$1.keystore.pem
ssl.truststore.type=PEM
ssl.truststore.location=$SECRETS/ca.pem
sasl.enabled.mechanisms=$MECHANISM
sasl.mechanism.inter.broker.protocol=$MECHANISM
listener.name.sasl_ssl.${MECHANISM,,}.sasl.jaas.config=$(jaas_entry)
authorizer.class.name=kafka.security.authorizer.AclAuthorizer
super.users=User:$ADMIN
EOF
}

# The file for kcat's -F. It is empty for a plain cluster, so that the user's own is not read.
kcat_settings() {
    if is_secure; then
        echo "$SECRETS/kcat.properties"
    else
        echo /dev/null
    fi
}
