# The admin of docker-compose.yml deploys, once, and mails the invite.
set -eu
if [ ! -f site.toml ]; then
  if [ -n "$S3_URL" ]; then
    # SeaweedFS makes the bucket with its first object.
    printf '[s3]\nbucket = "payloads"\nregion = "us-east-1"\nendpoint_url = "%s"\n' "$S3_URL" > federation.toml
  fi
  fedseal deploy --rpc "$CHAIN_URL"
fi
cp invite.toml ../mail/
