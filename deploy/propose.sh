# The admin of docker-compose.yml admits the sites and proposes their run, once.
set -eu
if [ ! -f proposed ]; then
  fedseal member add ../mail/*.card.toml
  if [ ! -f run.toml ]; then
    fedseal init
    cat "$(dirname "$0")/roster.toml" >> run.toml
  fi
  fedseal run start run.toml
  touch proposed
fi
