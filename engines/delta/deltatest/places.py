"""Table locations: a local folder, or an object store emulator on loopback."""

import functools
import json
from dataclasses import dataclass

from pyarrow import fs


@dataclass
class Place:
    files: fs.FileSystem
    # delta-rs's storage options, which a local folder does not need.
    options: dict[str, str] | None

    def key(self, path: str) -> str:
        if self.options is None:
            return path
        bucket, _, rest = path.partition("://")[2].partition("/")
        return bucket.partition("@")[0] + "/" + rest

    def names(self, path: str) -> list[str]:
        return sorted({entry.base_name for entry in self.files.get_file_info(fs.FileSelector(self.key(path)))})

    def drop(self, path: str) -> None:
        self.files.delete_dir(self.key(path))


@functools.cache
def place_of(settings_json: str) -> Place:
    settings: dict[str, str] = json.loads(settings_json)
    if endpoint := settings.get("s3.endpoint"):
        key, secret, region = settings["s3.access-key-id"], settings["s3.secret-access-key"], settings["s3.region"]
        files = fs.S3FileSystem(access_key=key, secret_key=secret, region=region, endpoint_override=endpoint)
        options = {"aws_endpoint": endpoint, "aws_region": region, "aws_access_key_id": key, "aws_secret_access_key": secret}
        return Place(files, options | {"aws_allow_http": "true"})
    if authority := settings.get("adls.blob-storage-authority"):
        account, key = settings["adls.account-name"], settings["adls.account-key"]
        files = fs.AzureFileSystem(
            account,
            account_key=key,
            blob_storage_authority=authority,
            dfs_storage_authority=authority,
            blob_storage_scheme="http",
            dfs_storage_scheme="http",
        )
        options = {"azure_storage_account_name": account, "azure_storage_account_key": key}
        return Place(files, options | {"azure_storage_endpoint": f"http://{authority}/{account}", "allow_http": "true"})
    return Place(fs.LocalFileSystem(), None)
