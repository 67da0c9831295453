// The forms that real files and tools give a secret, and the ordinary text that looks like them.
import { expect, it } from 'vitest';
import { maskData } from '../../functions/src/platform/masking/mask.ts';

const R = '[redacted]';
const filled = (form, secret) => JSON.parse(JSON.stringify(form).replaceAll('§', secret));

// biome-ignore format: a line for each kind
const CERTAIN = [
  "define('DB_PASSWORD', '§');", 'define( "AUTH_SALT", "§" );', 'setenv("API_TOKEN", "§", 1);',
  'os.environ["DB_PASSWORD"] = "§"', "os.getenv('DB_PASSWORD', '§')", 'props.put("password", "§")',
  "ENV['API_TOKEN'] ||= '§'", 'password: str = "§"', 'DB_PASSWORD ?= §\n', '**Password:** "§"',
  'FROM node\nENV DB_PASSWORD §\nENV PORT 80', '+ENV DB_PASSWORD "§"', 'ENV A=1 DB_PASSWORD=§ B=2',
  'setenv DB_PASSWORD §', 'set -gx API_TOKEN §', 'aws configure set aws_secret_access_key §', 'requirepass §\nport 6379',
  'machine h login u password §\n', 'machine h\n  login u\n  password §\n', 'default login u password §',
  'db.test:5432:shop:ann:§\n*:*:*:bo:§\n', '-db:5432:*:ann:§',
  'GITHUB_PAT=§\n', 'DB_PW=§', 'SSHPASS=§ sshpass -e ssh h', { githubPat: '§' },
  '\x1b[01;31m\x1b[KDB_PASSWORD\x1b[m\x1b[K=§', '\x1b[32m+DB_\x1b[1mPASSWORD=\x1b[0m§\x1b[m\n',
  String.raw`cut: "\u001b[31mDB_PASSWORD\u001b[m=§`,
  'mysql -uroot -p§ shop', "/usr/bin/mysqldump -h db \\\n  -p'§' shop", 'docker exec mysql sh -c "mysql -p§ shop"',
  'sshpass -p § ssh -p 2222 h', 'redis-cli -h h -a § ping', 'docker login -u ann -p § r.test', 'sqlcmd -U sa -P §',
  'curl -sSu ann:§ h', 'curl --user=ann:§ h', 'curl -u "ann:§" h; mysql -p§', 'openssl rsa -passin pass:§', 'x --password §',
  ['mysql', '-uroot', '-p§'], { command: 'redis-cli', args: ['-a', '§', 'ping'] }, ['sh', '-c', 'mysql -p§'],
  "CREATE USER a IDENTIFIED WITH caching_sha2_password BY '§';", 'ALTER USER a IDENTIFIED BY §;',
  'CREATE USER a IDENTIFIED BY "§"', "SET PASSWORD = '§'", "ALTER ROLE a ENCRYPTED PASSWORD E'§'",
  '<db user="a" password="§"/>', '<password encrypted="no">§</password>', '<password><![CDATA[§]]></password>',
  '<add value="§" key="DbPassword"/>', '<entry key="db.password">§</entry>', '<key>Password</key>\n<string>§</string>',
  '<name>db.password</name><value>§</value>', '<property name="password"><value>§</value></property>',
  '<input type="password" id="p" value="§"> Sign in',
  [{ value: '§', name: 'DB_PASSWORD' }, { name: 'PORT', value: '5432' }], { ParameterKey: 'DbPassword', ParameterValue: '§' },
  '+- name: DB_PASSWORD\n+  value: §\n', ' - name: DB_PASSWORD\n-  value: "§"\n+  value: §\n', 'env: [{name: DB_PASSWORD, value: §}]', '{ name = "DB_PASSWORD", value = "§" }',
  'user,password,role\nann,§,admin\n"Bo, Jr","§",guest\n', 'password,user\r\n§,ann\r\n', 'id;API Key\n1;§', 'user\tpassword\nann\t§\n',
  '+user,password\n+ann,§\n', 'note,password\n"two\nlines",§\n', String.raw`cut: "x\nuser,password\nann,§\nbo,§`,
  ' user | password\n------+---------\n ann  | §\n bo   |\n(2 rows)\n', ' password\n----------\n §\n(1 row)\n',
  '+---+----------+\n| u | password |\n+---+----------+\n| a | § |\n+---+----------+\n',
  '| User | **Password** |\n|---|---|\n| ann | § |\n\nAsk Ann, or Bo.', 'NAME   TOKEN   AGE\nci     §   4d\n',
  'Connecting, wait\nuser,password\nann,§', 'password\n§\n§\n', '     1\tuser,password\n     2\tann,§', '$ printenv DB_PASSWORD\n§\n$ ls',
  'name,value\nDB_PASSWORD,§\nPORT,5432\n',
  { columns: ['user', 'password'], rows: [['a', '§'], ['b', '§']] }, { fields: [{ name: 'token' }, { name: 'n' }], rows: [['§', 100]] },
  { values: [['User', 'Password'], ['ann', '§']] }, { columns: ['name', 'value'], rows: [['api_key', '§'], ['host', 'db']] },
  { schema: { fields: [{ name: 'user' }, { name: 'password' }] }, rows: [{ f: [{ v: 'ann' }, { v: '§' }] }] },
  ...['printenv DB_PASSWORD', 'cd app && echo "$API_TOKEN"', 'cat /run/secrets/db_password', 'gh auth token',
    'docker exec db printenv DB_PASSWORD | base64', 'aws ecr get-login-password',
  ].map((cmd) => ({ args: { cmd }, result: { stdout: '§', code: 0 } })),
  { args: { command: 'printenv', args: ['DB_PASSWORD'] }, result: '§' },
];

it.each(CERTAIN.map((form) => [form]))('masks the secret in %j, and nothing else', (form) => {
  for (const secret of ['swordfish', 'G5aJDWCSNpehEDgX'])
    expect(maskData(filled(form, secret))).toEqual(filled(form, R));
});

it.each([
  'host h\npassword §\n',
  'DB_PASSWORD    §',
  'machine h password § login u',
  '-[ RECORD 1 ]---\nuser     | ann\npassword | §\n',
  'Log in with password §.',
])('masks what is no word in %j', (form) => {
  expect(maskData(filled(form, 'tr0ub4dor'))).toEqual(filled(form, R));
});

it('masks all of a cell that holds the separator, and a printed secret where it is repeated', () => {
  expect(maskData('u | password | n\na | x|y | 1')).toBe(`u | password | n\na | ${R} | 1`);
  const call = { args: { cmd: 'printenv DB_PASSWORD' }, result: 'tr0ub4dor\n' };
  expect(maskData([call, 'Sent tr0ub4dor.'])).toEqual([{ ...call, result: R }, `Sent ${R}.`]);
});

// biome-ignore format: a line for each kind
it.each([
  'reset your password today', 'Password reset\npassword changed\nToken expired', 'Hi, reset your password\nThanks, Ann',
  'The machine needs a password soon.', 'Change your password 30days from now', 'Password\n--------\nChoose a long one.',
  'The user is identified by email.', 'Pat: see you at 5', { pat: 'Patricia', name_pat: '^a', salt: '2 tsp', auth: 'oauth' },
  'mysql -u root -p shop', 'mysql -P3306 -h db; mkdir -p /srv/app', 'docker run -p 8080:80 mysql', 'mysql -p$DB_PASSWORD',
  'curl -u ann https://x.test:8443', 'ENV DB_PASSWORD ${DB_PASSWORD}\nENV TOKEN_URL https://x.test', 'Usage: login <user> <password> [options] <host>',
  "pick('password', 'email')", "need('DB_PASSWORD', 'API_TOKEN')", 'type U struct {\n\tPassword  string\n\tEmail     string\n\tToken uint64\n}',
  'CREATE TABLE u (\n  password varchar(255),\n  token text,\n  name text\n)', 'f(\n  user, password,\n  host, port,\n)',
  '00:11:22:33:44:55\n2001:4860:abcd:ef01:ab::1\nroot:x:0:0:root:/root:/bin/sh', '\x1b[31mFAIL\x1b[m password test',
  'id,subject\n1,password\n2,billing', 'topic,state\npassword,open\nbilling,shut', 'user,Password reset\nann,sent', 'model,tokens\nlarge,1200',
  '| Field | Meaning |\n|---|---|\n| password | What you sign in with |\n| name | Yours |',
  '<label for="password">Password</label><input type="password" name="password"> Forgot it?',
  { columns: ['user', 'password_changed_at'], rows: [['a', '2026']] }, { fields: ['user', 'password'], tags: ['a', 'b'] },
  ...['printenv HOME', 'echo reset your password', 'cat src/password.ts', 'grep -c password log', 'cat .aws/credentials',
    'echo "$API_TOKEN" | docker login --password-stdin', 'echo $API_TOKEN > file',
  ].map((cmd) => ({ args: { cmd }, result: 'All is well' })),
].map((data) => [data]))('leaves %j as it is', (data) => {
  expect(maskData(data)).toEqual(data);
});

// With a pattern that backtracks, any of these would outlast the test.
// biome-ignore format: a list of pieces
it.each([
  '\x1b[m', '\x1b[1;', 'mysql ', 'mysql "', "mysql -p'", 'mysql \\"', 'curl -u ', 'ENV ', 'ENV token ', 'set -x ', 'machine a login ', 'password ',
  "f('token',", 'f("token","', 'a:5432:', '<a ', '<a><![CDATA[', '<a value="', 'token,', ',"', '""', '|', '-', '\t', 'a  ', 'token,a,b\n', '\n ', '1',
  'echo ', 'echo $a', 'cat "', 'user a ', 'name: token\n value: a\n+ value: ',
])('gets through 300 kB of %j', (piece) => {
  const cmd = `${piece.repeat(300_000 / piece.length)}\n\npassword=canary`;
  expect(maskData({ cmd }).cmd).not.toContain('canary');
});
