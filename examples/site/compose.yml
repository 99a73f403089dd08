# One site of a real consortium. Beside this file, put password.txt and a folder `input` with invite.toml and
# the site's records. The container's user, uid 1000, must be able to read them.
#
#   docker compose run --rm node fedseal join /input/invite.toml --name north --data /input/patients.csv
#   docker compose run --rm -T node cat card.toml > card.toml
#   docker compose run --rm node fedseal approve 1
#   docker compose up --detach
name: fedseal-site

services:
  node:
    build: ../..
    command: [fedseal, node, --log-format, json]
    environment:
      FEDSEAL_PASSWORD_FILE: /run/secrets/password
    secrets: [password]
    volumes: [site:/srv/home, ./input:/input:ro]
    init: true
    restart: unless-stopped
    # An approved run's model.py executes in this container.
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    healthcheck:
      test: [CMD-SHELL, "find state/heartbeat -mmin -1 | grep -q ."]
      start_period: 2m

secrets:
  password:
    file: password.txt

volumes:
  site:
