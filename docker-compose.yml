# A trial federation on one machine: a devnet, four sites that learn MNIST, and the dashboard.
#
#   docker compose up                            everything; then open http://127.0.0.1:8000
#   docker compose up chain                      the chain alone, for commands and nodes on the host
#   docker compose --env-file deploy/s3.env up   with payloads in a bucket, under the s3 profile
#   docker compose down --volumes                forgets it all
#
# Each member has a volume of its own. They share only `mail`, which holds the invite and the cards.
name: fedseal

x-fedseal: &fedseal
  build: .
  init: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

x-bucket-keys: &bucket-keys
  AWS_ACCESS_KEY_ID: trial
  AWS_SECRET_ACCESS_KEY: ${TRIAL_PASSWORD:-only-for-a-trial}

x-member: &member
  <<: *fedseal
  environment:
    <<: *bucket-keys
    AWS_EC2_METADATA_DISABLED: "true"
    FEDSEAL_PASSWORD: ${TRIAL_PASSWORD:-only-for-a-trial}
    FEDSEAL_THREADS: 1
    CHAIN_URL: http://${CHAIN_HOST:-chain}:${CHAIN_PORT:-8545}
    S3_URL: ${S3_URL:-}

x-join: &join
  <<: *member
  depends_on:
    deploy: &done {condition: service_completed_successfully}

x-node: &node
  <<: *member
  # A real site reads what it approves: see examples/site.
  command: [sh, -ec, "fedseal approve 1 --yes; exec fedseal node"]
  restart: on-failure
  depends_on:
    propose: *done
  healthcheck: &patiently
    test: [CMD-SHELL, "find state/heartbeat -mmin -1 | grep -q ."]
    interval: 5s
    start_period: 2m

services:
  chain:
    <<: *fedseal
    command: [fedseal, devnet, --host, "${BIND_ADDRESS:-0.0.0.0}", --port, "${CHAIN_PORT:-8545}", --state, chain]
    ports: ["127.0.0.1:${CHAIN_PORT:-8545}:${CHAIN_PORT:-8545}"]
    volumes: [chain:/srv/home]
    stop_grace_period: 2m # to write its state
    healthcheck:
      <<: *patiently
      test:
        - CMD-SHELL
        - >-
          curl --fail --silent --header 'Content-Type: application/json' http://127.0.0.1:${CHAIN_PORT:-8545}
          --data '{"jsonrpc": "2.0", "id": 1, "method": "eth_chainId"}'

  deploy:
    <<: *member
    command: [sh, ../fedseal/deploy/deploy.sh]
    volumes: &admin [admin:/srv/home, mail:/srv/mail]
    depends_on:
      chain: {condition: service_healthy}
      s3: {condition: service_healthy, required: false}

  north-join:
    <<: *join
    command: [sh, ../fedseal/deploy/join.sh, north, "0"]
    volumes: [north:/srv/home, mail:/srv/mail]
  south-join:
    <<: *join
    command: [sh, ../fedseal/deploy/join.sh, south, "1"]
    volumes: [south:/srv/home, mail:/srv/mail]
  east-join:
    <<: *join
    command: [sh, ../fedseal/deploy/join.sh, east, "2"]
    volumes: [east:/srv/home, mail:/srv/mail]
  west-join:
    <<: *join
    command: [sh, ../fedseal/deploy/join.sh, west, "3"]
    volumes: [west:/srv/home, mail:/srv/mail]

  propose:
    <<: *member
    command: [sh, ../fedseal/deploy/propose.sh]
    volumes: *admin
    depends_on: {north-join: *done, south-join: *done, east-join: *done, west-join: *done}

  north: {<<: *node, volumes: [north:/srv/home]}
  south: {<<: *node, volumes: [south:/srv/home]}
  east: {<<: *node, volumes: [east:/srv/home]}
  west: {<<: *node, volumes: [west:/srv/home]}

  rest:
    <<: *fedseal
    command: [fedseal, serve, --host, "${BIND_ADDRESS:-0.0.0.0}", --port, "${REST_PORT:-8000}"]
    environment:
      FEDSEAL_INVITE: ../mail/invite.toml
      FEDSEAL_INDEX: index
    ports: ["127.0.0.1:${REST_PORT:-8000}:${REST_PORT:-8000}"]
    volumes: [rest:/srv/home, mail:/srv/mail:ro]
    restart: on-failure
    depends_on:
      deploy: *done
    healthcheck:
      <<: *patiently
      test: [CMD-SHELL, "curl --fail --silent http://127.0.0.1:${REST_PORT:-8000}/health"]

  s3:
    image: chrislusf/seaweedfs:4.18
    profiles: [s3]
    # Only the S3 gateway asks for keys, so nothing else listens beyond the container.
    command:
      - server
      - -dir=.
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1000
      - -volume.max=32
      - -s3
      - -s3.ip.bind=${BIND_ADDRESS:-0.0.0.0}
      - -s3.port=${S3_PORT:-8333}
      - -s3.port.iceberg=0
    working_dir: /data
    environment: *bucket-keys
    ports: ["127.0.0.1:${S3_PORT:-8333}:${S3_PORT:-8333}"]
    volumes: [s3:/data]
    healthcheck:
      <<: *patiently
      test: [CMD-SHELL, "wget -q -O /dev/null http://127.0.0.1:${S3_PORT:-8333}/healthz"]

volumes: {chain, admin, mail, north, south, east, west, rest, s3}
