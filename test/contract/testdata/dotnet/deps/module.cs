using Kubeless.Functions;

namespace Deeply.Nested
{
    public class module
    {
        public string handler(Event call, Context context) => Library.Hello + Package.From;
    }
}
